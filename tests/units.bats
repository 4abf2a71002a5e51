#!/usr/bin/env bats
# Units: trees that expire and are evicted as one key.

load helpers
load persisting

# build DIR: a tree of about 50 KiB.
build() {
    mkdir -p "$1/sub" && put 16K "$1/a" "$1/sub/b" "$1/sub/c"
}

# publish DIR...: builds each, and renames it into position, which makes it complete at once.
publish() {
    local unit
    for unit in "$@"; do
        build "$unit.new" && mv "$unit.new" "$unit" || return
    done
}

assert_whole() {
    assert_equal "$(cat "$1/a" "$1/sub/b" "$1/sub/c" | wc -c)" $((48 << 10))
}

# There is room for five.
enter_with_units() {
    enter_fs "size=280K${1:+,$1}" && setfattr -n user.unit -v 1 .
}

@test "a unit is evicted whole, and opening any file in it is a use" {
    enter_with_units
    publish u{1..5}
    cat u1/sub/c >/dev/null
    du -s u2 >/dev/null
    exec 7<.ttlfs/events
    publish u6
    assert_names . u1 u3 u4 u5 u6
    assert_error ENOENT cat u2/sub/b
    assert_whole u1
    wait_until counter_is evicted 3
    run -0 dd bs=64K count=1 status=none <&7
    assert_line --regexp ' evicted u2$'
    assert_line --regexp ' evicted u2/sub/b$'
}

@test "a unit that has just gone is seen by no path, and can be made again" {
    enter_with_units
    publish u{1..5}
    let_pass 1100 # Its names are old enough for the kernel to cache them.
    cd u1/sub
    stat b "$M/u1/sub/c" >/dev/null
    put 40K "$M/key"
    assert_error ENOENT stat "$M/u1/sub/c"
    assert_error ENOENT cat b
    assert_error ENOENT touch new
    cd "$M"
    build u1
    assert_whole u1
}

@test "a unit stays while anything in it is open or pinned, or it is being built" {
    enter_with_units
    publish u{1..3}
    build u4
    publish u5
    exec 7<u1/sub/b
    setfattr -n user.pin -v 1 u2/a
    setfattr -n user.pin -v 1 u3
    publish u6
    touch u6/more
    assert_names . u1 u2 u3 u4 u6
    assert_error ENOSPC put 40K key
    wait_until put 40K key
    assert [ -d u1 -a -d u2 -a -d u3 -a ! -d u4 ]
}

@test "its files inherit no deadline, and its TTL counts from the last fill, under every mode" {
    for expiry in sample timer lazy; do
        enter_with_units "expiry=$expiry,ttl=1h"
        build unit
        run -0 getfattr -d unit/a
        refute_output --partial user.expires
        start=$(now_ms)
        echo more >unit/sub/d
        assert_deadline unit/a 3600000 "$start"
        assert_equal "$(attribute expires unit)" "$(attribute expires unit/a)"

        set_ttl 100ms unit
        [[ $expiry == lazy ]] || wait_until counter_is keys 0
        wait_until is_gone unit/a
        assert is_gone unit
        unmount_fs
    done
}

@test "its idle time runs only while nothing in it is open" {
    enter_with_units
    build unit
    exec 7<unit/a
    setfattr -n user.idle -v 100ms unit
    let_pass 300
    assert_whole unit
    exec 7<&-
    wait_until is_gone unit
}

@test "a file that expires or is cut off takes its unit with it" {
    enter_with_units expiry=lazy
    publish u1 u2 u3
    set_ttl 0 u1/sub/b
    set_ttl 50ms u2/sub/b
    let_pass 60
    assert_error ENOENT cat u2/a
    assert_error ENOSPC put 1M u3/large
    assert_names .
}

@test "removing a file from a unit leaves the rest" {
    enter_with_units
    publish unit
    rm unit/sub/b
    mv unit/sub/c c
    assert [ -s unit/a -a -s c ]
}

@test "trees that are there already, or are renamed into position, become units" {
    enter_fs size=64M,ttl=1h
    mkdir -p cache/old incoming
    (cd cache/old && seq 3000 | xargs touch)
    (cd incoming && seq 3000 | xargs touch)
    ttlfs config cache unit=1
    mv incoming cache/new
    wait_until counter_is keys_with_ttl 0
    set_ttl 0 cache/old/1 cache/new/3000
    assert_names cache
}

@test "units come back after an unmount, with their deadlines and their order" {
    mount_persistent size=280K
    cd "$M"
    setfattr -n user.unit -v 1 .
    publish u{1..4}
    build u5
    set_ttl 1h u3
    cat u1/a >/dev/null
    deadline=$(attribute expires u3/a)
    remount size=280K
    cd "$M"
    assert_equal "$(attribute expires u3/a)" "$deadline"
    publish u6
    assert_names . u1 u3 u4 u5 u6
    unmount_fs
    run -0 mount_persistent size=128K
    assert_names "$M" u1 u6
    assert_whole "$M/u6"
}

@test "SIGTERM keeps a unit that has just changed, unless it cuts a fill in it short" {
    mount_persistent
    setfattr -n user.unit -v 1 "$M"
    build "$M/young"
    build "$M/unfinished"
    exec 7>"$M/unfinished/slow"
    echo half >&7
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    mount_persistent
    assert_names "$M" young
    assert_whole "$M/young"
}

@test "a change that config refuses leaves every key its deadline" {
    enter_fs size=1M
    mkdir -p app/tree
    setfattr -n user.idle -v 1h app
    set_ttl 2h app
    setfattr -n user.pin -v 1 app
    put 100K app/tree/key
    before=$(getfattr -d app/tree/key)
    assert_refused "is left" ttlfs config app unit=1 size=500M
    assert_refused "expected a size" ttlfs config app unit=1 size=5x
    assert_refused "expected a policy" ttlfs config app unit=1 size=512K policy=best
    assert_equal "$(getfattr -d app/tree/key)" "$before"
    assert_refused "pinned or open" ttlfs config app unit=1 size=64K
    assert_equal "$(attribute idle app/tree/key)" 3600
    assert_deadline app/tree/key 7200000 $(($(now_ms) - 30000))
}

@test "a crash drops the units that were being built, synced or not, and no others" {
    mount_persistent
    cd "$M"
    setfattr -n user.unit -v 1 .
    publish renamed
    build rested
    build unfinished
    exec 7>unfinished/slow
    echo half >&7
    let_pass 5100
    build young
    sync young/a
    crash_and_remount
    assert_names "$M" renamed rested
    assert_whole "$M/rested"
}

# CRASH_ROUNDS=1000 runs it long.
@test "after kill -9 at any moment, each unit is whole or gone" {
    mount_persistent size=2M
    mkdir "$M/units"
    ttlfs config "$M/units" size=1M unit=1
    sync "$M"
    RANDOM=1
    for ((round = 1; round <= ${CRASH_ROUNDS:-8}; round++)); do
        commits=$(counter persist_commits)
        in_background units work "$M/units" 1000000
        has_trees() { compgen -G "$M/units/[0-9]*" >/dev/null && sync "$M" && ! counter_is persist_commits "$commits"; }
        wait_until has_trees
        let_pass $((RANDOM % 600))
        kill_daemon
        assert_exits 0 "$!"
        stop_background
        mount_persistent size=2M
        kept=$((${kept:-0} + $(units check "$M/units")))
    done
    assert [ "$kept" -gt 0 ]
}
