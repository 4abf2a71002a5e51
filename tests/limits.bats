#!/usr/bin/env bats
# The stated limits: each can be reached, and past it the refusal is clear and changes nothing.

load helpers
load persisting

@test "a name may have 255 bytes" {
    enter_fs
    name=$(printf %0255d 1)
    echo v >"$name"
    assert_error ENAMETOOLONG touch "${name}0"
    assert_error ENAMETOOLONG mv "$name" "${name}0"
    assert_refused "File name too long" ttlfs set "${name}0" v
    assert_names . "$name"
}

@test "an attribute may have 64 KiB, and a file's attributes 64 KiB of names" {
    enter_fs
    touch key
    setfattr -n user.large -v "$(printf %065536d 1)" key
    assert_error E2BIG setfattr -n user.larger -v "$(printf %065537d 1)" key
    assert_error ERANGE setfattr -n "user.$(printf %0251d 1)" key
    run setfattr --restore=<(echo '# file: key' && printf 'user.%0250d=\n' {1..256})
    assert_output --partial "No space left"
    assert_equal "$(getfattr key | grep -c user)" 255
}

@test "directories nest 4,096 deep, and such a tree is saved, listed, expired and removed" {
    (ulimit -s 512 && mount_persistent)
    mkdir -p "$M"/{d,other/below}
    assert_equal "$(call nest "$M/d")" "4095 File name too long"
    assert_error ENAMETOOLONG mv "$M/d" "$M/other"
    assert_error ENAMETOOLONG call rename-exchange "$M/other/below" "$M/d"
    mv "$M/d" "$M/deep"
    unmount_fs

    (ulimit -s 512 && mount_persistent)
    assert_error ENAMETOOLONG mv "$M/deep" "$M/other"
    assert_equal "$(ttlfs ls | wc -l)" 1
    rm -r "$M/deep/d"
    mv "$M/deep" "$M/other"
    call nest "$M/other/deep"
    set_expires +0 "$M/other"
    wait_until counter_is keys 0
    assert_names "$M"
}

@test "a file may have 65,000 links" {
    enter_fs
    touch key
    assert_equal "$(call link-often key)" "65000 Too many links"
}

@test "a file may have 65,535 handles" {
    enter_fs
    touch key
    assert_equal "$(call open-often key)" "65535 Too many open files in system"
}

@test "a mount takes 64 readers of events" {
    enter_fs
    # shellcheck disable=SC2016 # the inner shell expands it
    run bash -c 'for _ in {1..64}; do exec {feed}<.ttlfs/events; done; ttlfs events; exec {feed}<&-; : <.ttlfs/events'
    assert_success
    assert_output "ttlfs: $M has its 64 readers of events already; stop one"
}
