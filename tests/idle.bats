#!/usr/bin/env bats
# user.idle and idle=: keys that die some time after their last close.

load helpers

HOUR_MS=3600000

set_idle() {
    setfattr -n user.idle -v "$1" "${@:2}"
}

@test "a key that is left alone dies of idleness" {
    enter_fs
    echo hello >key
    set_idle 100ms key
    let_pass 100
    assert is_gone key
}

@test "reading or appending starts the idle time again" {
    enter_fs idle=1h
    echo hello >key
    for use in "cat key" "tee -a key"; do
        let_pass 20
        start=$(now_ms)
        $use <<<more
        assert_deadline key "$HOUR_MS" "$start"
    done
}

@test "stat, listing and reading attributes do not keep a key alive" {
    enter_fs idle=1h
    echo hello >key
    deadline=$(deadline_ms key)
    let_pass 20
    stat key
    ls -l
    getfattr -d key
    ttlfs ls
    assert_equal "$(deadline_ms key)" "$deadline"
}

@test "an open key is not idle, and its time counts from the last close" {
    enter_fs expiry=timer
    echo hello >key
    exec 7<key 8<key
    set_idle 50ms key
    exec 7<&-
    let_pass 150
    assert_value key hello
    exec 8<&-
    wait_until counter_is keys 0
}

@test "a TTL ends a key that has idle time left" {
    enter_fs idle=1h
    echo hello >key
    set_ttl 50ms key
    let_pass 50
    assert is_gone key
}

@test "idleness ends a key that has TTL left" {
    enter_fs ttl=1h
    echo hello >key
    set_idle 50ms key
    let_pass 50
    assert is_gone key
}

@test "user.ttl tells the earlier of the two" {
    enter_fs ttl=2h,idle=1h
    echo hello >key
    assert_ttl key 3600
}

@test "idle= is the root directory's user.idle" {
    enter_fs idle=5m
    assert_equal "$(attribute idle .)" 300
}

@test "the nearest directory's idle time wins, and never stops it" {
    enter_fs idle=1h
    mkdir -p short/below forever
    set_idle 10m short
    set_idle never forever
    touch short/below/key forever/key
    assert_ttl short/below/key 600
    assert_no_ttl forever/key
}

@test "a key's own idle time survives a fill and a replacement" {
    enter_fs idle=1h
    echo one >key
    set_idle 10m key
    echo two >key
    assert_ttl key 600
    sed -i s/two/three/ key
    assert_ttl key 600
}

@test "removing user.idle takes the deadline away" {
    enter_fs
    touch key
    set_idle 1h key
    setfattr -x user.idle key
    assert_no_ttl key
}

@test "a copy keeps the idle time, and gets no fixed date from it" {
    enter_fs
    echo hello >key
    set_idle 1h key
    cp -a key copy
    run -0 getfattr -d copy
    assert_line 'user.idle="3600"'
    refute_output --partial user.expires
}

@test "a bad idle time is refused and changes nothing" {
    enter_fs
    touch key
    set_idle 1h key
    assert_error EINVAL set_idle soon key
    assert_error ERANGE set_idle 9999w key
    assert_error EINVAL set_idle 0 .
    assert_equal "$(attribute idle key)" 3600
}

@test "idle keys are reclaimed in the background" {
    for mode in sample timer; do
        enter_fs "idle=50ms,expiry=$mode"
        echo hello >key
        wait_until counter_is expired_active 1
        unmount_fs
    done
}

@test "touch -c restarts an idle time" {
    enter_fs idle=100
    echo hello >key
    let_pass 5
    start=$(now_ms)
    touch -c key
    assert_deadline key 100000 "$start"
}
