#!/usr/bin/env bats
# ttlfs incr.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

@test "incr makes a counter, adds to it and prints it" {
    prepare
    assert_prints 1 ttlfs incr "$M/n"
    assert_prints 100 ttlfs incr "$M/n" 99
    assert_prints -1 ttlfs incr "$M/n" -101
    assert_prints -1 ttlfs incr "$M/n" 0
    echo -1 | cmp - "$M/n"
}

@test "incr goes on from what the shell wrote, or from 0 in an empty file" {
    prepare
    echo 010 >"$M/n"
    assert_prints 11 ttlfs incr "$M/n"
    : >"$M/n"
    assert_prints 1 ttlfs incr "$M/n"
}

@test "200 parallel calls give 200 different numbers" {
    prepare
    crowd 200 ttlfs incr "$M/n" >out
    sort -n out | cmp - <(seq 200)
}

@test "--ttl leaves a deadline that the counter has" {
    prepare
    ttlfs incr --ttl 5m "$M/n"
    assert_ttl "$M/n" 300
    deadline=$(deadline_ms "$M/n")
    ttlfs incr --ttl 1h "$M/n"
    assert_prints "$deadline" deadline_ms "$M/n"
}

@test "--ttl gives a deadline to a counter that has none, and not to other text" {
    prepare
    ttlfs incr "$M/n" -1
    assert_prints 0 ttlfs incr --ttl 5m "$M/n"
    assert_ttl "$M/n" 300
    echo text >"$M/text"
    run -125 ttlfs incr --ttl 5m "$M/text"
    assert_no_ttl "$M/text"
}

@test "a counter with a deadline outlasts eviction" {
    prepare size=1M
    mkdir "$M/dir"
    set_ttl 1h "$M/dir"
    ttlfs incr --ttl 1h "$M/own"
    ttlfs incr "$M/dir/inherited"
    ttlfs incr "$M/late"
    ttlfs incr --ttl 1h "$M/late" 0
    flood
    for counter in own dir/inherited late; do
        assert_prints 2 ttlfs incr "$M/$counter"
    done
}

@test "a counter with no deadline, or with --no-pin, can be evicted" {
    prepare size=1M
    mkdir "$M/dir"
    ttlfs incr "$M/dir/lasting"
    ttlfs incr --ttl 1h --no-pin "$M/dir/unpinned"
    ttlfs incr "$M/dir/late"
    ttlfs incr --ttl 1h --no-pin "$M/dir/late"
    flood
    assert_names "$M/dir"
}

@test "counting does not renew a directory's TTL, even when the number gets shorter" {
    prepare ttl=5m
    ttlfs incr "$M/n" 100
    wait_until staging_is_empty
    assert_ttl "$M/n" 300
    set_ttl 1m "$M"
    ttlfs incr "$M/n" -100
    assert_ttl "$M/n" 300
}

@test "an expired counter starts again" {
    prepare
    ttlfs incr --ttl 10ms "$M/n" 5
    let_pass 10
    assert_prints 1 ttlfs incr "$M/n"
}

@test "a counter that keeps expiring never fails a call" {
    prepare expiry=timer
    crowd 4 sh -ec 'for i in $(seq 50); do ttlfs incr --ttl 0.2ms "$1"; done' - "$M/n" >out
    assert_prints 200 grep -c '^[0-9]*$' out
}

@test "a value that is no number, or would overflow, is left alone" {
    prepare
    for value in text 1.5 '1 2' 9223372036854775807 9223372036854775808; do
        echo "$value" >"$M/n"
        assert_refused "$M/n" ttlfs incr "$M/n"
        assert_value "$M/n" "$value"
    done
}

@test "incr refuses a path that is not on ttlfs, and a link to one" {
    prepare
    echo 1 >bare
    ln -s "$T/bare" "$M/link"
    assert_refused "not on a ttlfs mount" ttlfs incr bare
    assert_refused "symbolic link" ttlfs incr "$M/link"
    assert_value bare 1
}

@test "usage errors name the argument, and nothing is changed" {
    prepare
    assert_refused "too few" ttlfs incr
    assert_refused "'1.5'" ttlfs incr "$M/n" 1.5
    assert_refused "''" ttlfs incr "$M/n" ''
    assert_refused "--ttl: '0'" ttlfs incr --ttl 0 "$M/n"
    assert_names "$M"
}

@test "incr makes missing directories, and a crowd that does so loses no count" {
    prepare
    crowd 20 ttlfs incr "$M/a/b/n"
    assert_value "$M/a/b/n" 20
}

@test "incr makes no directory for bad arguments, or off the mount" {
    prepare
    assert_refused "'1.5'" ttlfs incr "$M/a/n" 1.5
    assert_refused "not on a ttlfs mount" ttlfs incr bare/n
    assert_names "$M"
    assert is_gone bare
}

@test "incr succeeds while its directory keeps expiring" {
    prepare
    in_background sh -c 'while :; do setfattr -n user.expires -v +0 "$1"; done 2>/dev/null' - "$M/a"
    for _ in {1..200}; do
        ttlfs incr "$M/a/b/n" >/dev/null
    done
}
