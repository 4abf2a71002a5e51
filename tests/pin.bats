#!/usr/bin/env bats
# user.pin.

load helpers

# pin VALUE PATH...
pin() {
    setfattr -n user.pin -v "$1" "${@:2}"
}

# Writes twice what a mount of 1M holds.
churn() {
    put 100K "$M"/filler-{1..20}
}

@test "a pinned key is never evicted, under any policy" {
    for policy in {allkeys,volatile}-{lru,lfu,lrm,random} allkeys-{adaptive,cost} volatile-ttl; do
        enter_fs "size=1M,ttl=1h,policy=$policy"
        put 100K key
        pin 1 key
        churn
        assert [ -e key ]
        unmount_fs
    done
}

@test "a pinned key still expires" {
    enter_fs
    touch key
    pin 1 key
    set_ttl 10ms key
    let_pass 10
    assert is_gone key
}

@test "a key whose pin is 0 or removed can be evicted again" {
    enter_fs size=1M
    put 100K zero removed
    pin 1 zero removed
    pin 0 zero
    setfattr -x user.pin removed
    churn
    assert is_gone zero
    assert is_gone removed
}

@test "a directory pins the files written below it, unless a nearer one says 0" {
    enter_fs size=1M
    mkdir -p top/below top/loose
    put 10K top/earlier
    pin 1 top
    pin 0 top/loose
    put 10K top/below/key top/loose/key
    churn
    assert [ -e top/below/key ]
    assert is_gone top/loose/key
    assert is_gone top/earlier
}

@test "a pin outlasts a new value" {
    enter_fs size=1M
    ttlfs set --pin key 1
    echo 2 >key
    ttlfs set key 3
    churn
    assert_value key 3
}

@test "cp -a carries a pin" {
    enter_fs
    ttlfs set --pin key v
    cp -a key copy
    assert_equal "$(attribute pin copy)" 1
}

@test "a mount full of pinned keys refuses writes, and loses nothing" {
    enter_fs size=1M
    put 400K one two
    pin 1 one two
    assert_error ENOSPC put 400K three
    assert_names . one two
}

@test "a pin that is neither on nor off is refused, and changes nothing" {
    enter_fs
    ttlfs set --pin key v
    assert_error EINVAL pin 2 key
    assert_error EINVAL pin '' key
    assert_equal "$(attribute pin key)" 1
}
