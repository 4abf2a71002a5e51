#!/usr/bin/env bats
# user.expires on a directory: it goes, with everything below it.

load helpers

# expire DIR: returns once its deadline has passed.
expire() {
    set_expires +50ms "$1" && let_pass 50
}

@test "a directory and all below it go at its date, in every mode" {
    for mode in sample timer lazy; do
        enter_fs "expiry=$mode"
        mkdir -p job/deep
        touch job/deep/key other
        stat job/deep/key
        expire job
        assert is_gone job/deep/key
        assert is_gone job
        assert_names . other
        unmount_fs
    done
}

@test "keys below a dated directory live until then, and tell its date" {
    enter_fs
    mkdir -p job/deep
    set_expires +1h job
    echo hello >job/deep/key
    assert_value job/deep/key hello
    assert_ttl job/deep/key 3600
}

@test "neither a pin nor a longer TTL outlasts the directory" {
    enter_fs
    mkdir job
    ttlfs set --pin --ttl 1h job/key hello
    cd job
    expire .
    assert is_gone key
}

@test "100,000 files vanish at once, even from a working directory among them, and are freed" {
    enter_fs
    mkdir -p job/deep
    call make-keys job/deep 100000
    cd job/deep
    stat key-1 key-50000 key-100000
    expire "$M/job"
    for key in key-1 key-50000 key-100000 key-777; do
        assert_error ENOENT stat "$key"
        assert_error ENOENT cat "$key"
    done
    assert_equal "$(ls -A 2>/dev/null)" ""
    wait_until counter_is keys 0
    assert [ "$(counter used_bytes)" -lt $((4 << 20)) ]
}

@test "nothing can be made in a working directory that has expired" {
    enter_fs expiry=lazy
    mkdir -p job/deep
    cd job/deep
    expire "$M/job"
    assert_error ENOENT touch key
    assert_error ENOENT mkdir directory
}

@test "a file that is open outlives its directory" {
    enter_fs
    mkdir job
    echo hello >job/key
    exec 7<job/key
    expire job
    assert is_gone job/key
    assert_equal "$(cat <&7)" hello
}

@test "the name can be made again, empty and with no date" {
    enter_fs expiry=lazy
    mkdir job
    touch job/key
    expire job
    mkdir job
    assert_names job
    assert_error ENODATA attribute expires job
}

@test "a key moved out is spared, and one moved in is not" {
    enter_fs
    mkdir job
    touch job/leaving arriving
    set_expires +1h job
    mv job/leaving .
    mv arriving job
    expire job
    assert_names . leaving
    assert_no_ttl leaving
}

@test "a hard link outside the directory survives it" {
    enter_fs
    mkdir job
    echo hello >job/key
    ln job/key link
    expire job
    assert is_gone job/key
    assert_value link hello
}

@test "removing the date spares the keys below" {
    enter_fs
    mkdir job
    set_expires +1h job
    touch job/key
    setfattr -x user.expires job
    assert_no_ttl job/key
}

@test "the root cannot be given a date" {
    enter_fs
    assert_error EINVAL set_expires +1h .
}

@test "a working directory that expired stays merely missing when its room is needed" {
    enter_fs size=64K
    mkdir job
    cd job
    set_expires +0 .
    put 20000 "$M"/{1..5}
    assert_error ENOENT touch key
    assert_error ENOENT mv "$M/5" key
}
