#!/usr/bin/env bats
# Random work, against tmpfs, against a model, and all at once. `make soak` raises EFFORT.

load helpers

EFFORT=${EFFORT:-1}
extra=() # more arguments for the soak

same_as_tmpfs() {
    local seed reference
    mount_fs "$1"
    reference=$(mktemp -d /dev/shm/ttlfs-test.XXXXXX)
    other_directories+=("$reference")
    assert_equal "$(stat -fc %T "$reference")" tmpfs
    for ((seed = 1; seed <= 4 * EFFORT; seed++)); do
        mkdir "$M/$seed" "$reference/$seed"
        differ "$M/$seed" "$reference/$seed" "$seed" 4000 || fail "with seed $seed"
        rm -r "${M:?}/$seed" "${reference:?}/$seed"
    done
}

@test "random calls give what they give on tmpfs" {
    same_as_tmpfs ""
}

@test "random calls give what they give on tmpfs, with persist=" {
    same_as_tmpfs "persist=$T/db"
}

@test "random calls give what they give on tmpfs, with disk=" {
    same_as_tmpfs "disk=$T/disk"
}

@test "with TTLs and a size limit, the keys that are there are a model's" {
    for expiry in sample timer lazy; do
        mount_fs "size=256K,expiry=$expiry"
        run model "$M" "${#expiry}" $((2000 * EFFORT))
        assert_success
        assert_output --regexp '^[1-9][0-9]+ [1-9][0-9]+$' # expiries and evictions
        unmount_fs
    done
}

descriptors() {
    find "/proc/$1/fd" -mindepth 1 | wc -l
}

has_descriptors() {
    (($(descriptors "$1") == $2))
}

resident_kib() {
    awk '/^RssAnon/ { print $2 }' "/proc/$1/status"
}

# soak_under OPTIONS: the first part warms the daemon up, and the second must not make it grow,
# except under a sanitizer, which keeps freed memory for itself.
soak_under() {
    local pid used open resident
    mount_fs "size=512K,ttl=15ms,$1"
    sync "$M"
    pid=$(counter pid) used=$(counter used_bytes) open=$(descriptors "$pid")

    calls+=$(timeout $((EFFORT + 60)) soak "$M" $((100 * EFFORT)) "${extra[@]}") || fail "under $1"
    resident=$(resident_kib "$pid")
    calls+=$(timeout $((EFFORT + 60)) soak "$M" $((300 * EFFORT)) "${extra[@]}") || fail "under $1"
    is_sanitized || (($(resident_kib "$pid") < resident + 8192)) || fail "it grew under $1"

    ttlfs config expiry=timer # `lazy` would keep what is below a directory that has expired.
    wait_until rm -rf "${M:?}"/*
    wait_until counter_is used_bytes "$used"
    wait_until has_descriptors "$pid" "$open" # Under disk=, a file is open until it is removed.
    evicted+=$(counter evicted)
    unmount_fs
}

soak_every_policy() {
    local -i calls=0 evicted=0
    for policy in {allkeys,volatile}-{lru,lfu,lrm,random} allkeys-{adaptive,cost} volatile-ttl noeviction; do
        soak_under "policy=$policy,$1"
    done
    echo "# $calls calls, $evicted evictions" >&3
    ((evicted > 0))
}

@test "32 processes on a few names meet no stray error, dead key or wrong byte, and leak nothing" {
    soak_every_policy ""
}

@test "the same holds with persist=" {
    soak_every_policy "persist=$T/db"
}

@test "the same holds while budgets and units come and go" {
    extra=(groups)
    soak_every_policy "persist=$T/db"
}

@test "the same holds with disk=, with budgets and units, and at the limit on memory" {
    local -i calls=0 evicted=0
    soak_under "disk=$T/first"
    soak_under "disk=$T/second,policy=noeviction"
    extra=(groups)
    soak_under "disk=$T/third,policy=allkeys-adaptive,memory=64K"
    echo "# $calls calls, $evicted evictions" >&3
}

@test "nobody opens one file of a unit and then misses another, under any policy or expiry mode" {
    local -a modes=(sample timer lazy)
    local -i run=0
    for policy in {allkeys,volatile}-{lru,lfu,lrm,random} allkeys-{adaptive,cost} volatile-ttl; do
        mount_fs "size=1M,expiry=${modes[run++ % 3]}"
        mkdir "$M/units"
        ttlfs config "$M/units" size=512K policy="$policy" unit=1
        set_ttl 150ms "$M/units"
        timeout $((EFFORT + 60)) units work "$M/units" $((50 * EFFORT)) || fail "under $policy"
        unmount_fs
    done
}
