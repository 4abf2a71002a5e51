#!/usr/bin/env bats
# user.cost, and the policy that keeps what is slow to make again.

load helpers
load persisting

cost_ms() {
    ttlfs ls --json "$1" | jq '.[0].cost_ms'
}

@test "a key's cost is how long its fill took, unless it has its own" {
    enter_fs
    { sleep 0.2 && echo v; } >key
    assert [ "$(cost_ms key)" -ge 200 ]
    run -0 getfattr -d key
    refute_output --partial user.cost

    setfattr -n user.cost -v ' 1 Minute, 30.5 seconds' key
    echo again >key
    cp -a key copy
    assert_equal "$(attribute cost key) $(cost_ms copy)" "90.5 90500"
    assert_error EINVAL setfattr -n user.cost -v dear key
    assert_error ERANGE setfattr -n user.cost -v never key
    setfattr -x user.cost key
    assert_equal "$(attribute cost key)" 0.001
}

@test "set and run give a key the time of its command" {
    enter_fs
    ttlfs set key -- sleep 0.2
    ttlfs run --ttl 1h -- sleep 0.2
    assert [ "$(cost_ms key)" -ge 200 ]
    assert [ "$(cost_ms "ttlfs-run-$EUID")" -ge 200 ]
    run -0 getfattr -d key
    assert_output --partial user.cost
}

@test "a slow key outlasts a flood of quick ones, after a restart and a change of policy too" {
    mount_persistent size=1M
    put 16K "$M/slow" "$M/quick"
    setfattr -n user.cost -v 1h "$M/slow"
    setfattr -n user.cost -v 0 "$M/quick"
    remount size=1M
    ttlfs config policy=cost
    put 16K "$M"/key{1..300}
    assert_equal "$(attribute cost "$M/slow")" 3600
    assert is_gone "$M/quick"
}
