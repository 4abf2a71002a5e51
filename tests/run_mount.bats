#!/usr/bin/env bats
# ttlfs run: what is particular to a mount.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

@test "the first call mounts the default mount" {
    prepare_without_mount
    assert_prints 1 cached ./count
    assert is_mounted
    assert_prints 1 cached ./count
}

@test "without TTLFS_DIR, the default mount is in a private directory under /tmp" {
    prepare_without_mount
    make_namespace
    unset TTLFS_DIR
    assert_prints 1 inside ttlfs run --ttl 1h "$T/count"
    assert_prints 1 inside ttlfs run --ttl 1h "$T/count"
    assert_prints /tmp/ttlfs-0/mnt inside ttlfs dir
    assert_prints 700 inside stat -c %a /tmp/ttlfs-0
}

@test "a default directory that is not private is not used" {
    prepare_without_mount
    make_namespace
    unset TTLFS_DIR
    mkdir -m 777 tmp/ttlfs-0
    assert_runs_uncached inside ttlfs run --ttl 1h "$T/count"
    assert_names tmp/ttlfs-0
}

@test "fifty first callers make one mount and one run" {
    prepare_without_mount
    crowd 50 ttlfs run --ttl 1h ./count >out 2>&1
    assert_prints "     50 1" uniq -c out
    assert_runs 1
    assert_prints 1 grep -cF " $M " /proc/mounts
}

@test "--dir mounts a directory that is empty" {
    prepare_without_mount
    mkdir "$M"
    TTLFS_DIR=$T/other assert_prints 1 cached --dir "$M" ./count
    assert is_mounted
    assert is_gone other
}

@test "without a cache, the command keeps its input, its status and an expiry file" {
    prepare_without_mount
    program reads 'cat; echo 5m >"$TTLFS_EXPIRES_FILE" && exit 3'
    run -3 cached --plain --dir count/below --stdin ./reads <<<text
    assert_line text
}

@test "--cached-only and --forget mount nothing" {
    prepare_without_mount
    run -1 cached --cached-only ./count
    assert_prints "" cached --forget ./count
    assert is_gone "$M"
}

@test "a command in a removed directory runs uncached" {
    prepare
    mkdir removed
    cd removed
    rmdir "$T/removed"
    assert_prints text cached echo text
    assert_nothing_stored
}

@test "a dead mount is replaced" {
    prepare
    cached ./count
    kill_daemon
    assert_prints 2 cached ./count
    assert_prints 2 cached ./count
}

@test "a mount that dies mid-run fails neither the runner nor a waiter" {
    prepare
    start first run --ttl 1h ./slow
    runner=$!
    wait_until runs_are 1
    start second run --ttl 1h ./slow
    waiter=$!
    wait_until waiters_are 1
    kill_daemon
    touch go
    assert_exits 0 "$runner"
    assert_exits 0 "$waiter"
    assert_prints $'1\n2' cat first second
    mount_fs
}

@test "a full mount does not fail the command" {
    prepare size=64K,policy=noeviction
    assert_error ENOSPC put 1K "$M"/{1..100}
    assert_error ENOSPC touch "$M"/empty-{1..100}
    assert_runs_uncached cached ./count
}

@test "output too large for the mount still reaches the caller whole" {
    prepare size=1M
    cached seq 1000000 >out 2>err
    seq 1000000 | cmp - out
    assert_prints 1 grep -c . err
    assert_nothing_stored
    wait_until staging_is_empty
}

@test "output beyond the caller's file size limit still reaches the caller whole" {
    prepare
    timeout 60 prlimit --fsize=4096 ttlfs run --ttl 1h seq 100000 2>err | cmp - <(seq 100000)
    assert grep -q "not cached" err
    assert_nothing_stored
}

@test "a run that is to replace a result does not evict it" {
    prepare size=1M
    program floods '[ ! -e fail ] || {
        for i in $(seq 25); do head -c 100K /dev/zero >"$1/other-$i"; done; touch done; exit 3; }
        echo "$n"'
    cached ./floods "$M"
    touch fail
    run -3 cached --force ./floods "$M"
    assert stored_is 1 ./floods "$M"
    rm ./done
    assert_prints 1 cached --stale 0 ./floods "$M"
    wait_until test -e ./done
    assert stored_is 1 ./floods "$M"
}

@test "a result that does not fit beside the old one says so, and leaves that" {
    prepare size=1M
    program large 'echo "$n"; head -c 600K /dev/zero >&2'
    cached ./large 2>/dev/null
    cached --force ./large 2>errors
    assert grep -qa "beside the old result" errors
    assert_equal "$(cached ./large 2>/dev/null)" 1
}

@test "1 GiB is stored and replayed in constant memory" {
    prepare size=1200M,evict_cap=100%
    program huge 'head -c 1G /dev/zero'
    for _ in miss hit; do
        timeout 170 time -f %M -o peak_kib ttlfs run --ttl 1h ./huge | wc -c >bytes
        assert_value bytes $((1 << 30))
        assert [ "$(<peak_kib)" -lt 32768 ]
    done
    assert_runs 1
}

@test "users of one mount never share or see a result" {
    share_programs
    prepare allow_other
    for _ in miss hit; do
        assert_prints 1 as_uid 4321 ttlfs run --ttl 1h ./count
        assert_prints 2 as_uid 4322 ttlfs run --ttl 1h ./count
        assert_prints 3 cached ./count
    done
    assert_error EACCES as_uid 4322 cat "$M"/ttlfs-run-4321/*
}

@test "nothing is stored in a home that belongs to another user" {
    need_root
    prepare allow_other
    install -d -m 777 -o 4321 "$M/ttlfs-run-0"
    run -0 cached ./count
    assert_line 1
    assert_line --partial "not cached"
    assert_nothing_stored
}

@test "--forget removes nothing from a home that belongs to another user" {
    need_root
    prepare allow_other
    cached ./count
    chown 4321 "$M/ttlfs-run-0"
    assert_refused "Operation not permitted" ttlfs run --forget ./count
    assert counter_is keys 1
}

@test "flush --scope reaches entries in any directory of the mount" {
    prepare
    cached --dir "$M/sub" --scope s -- ./count
    ttlfs flush --scope s
    assert_nothing_stored
}

@test "an entry that expires during its replay arrives whole" {
    prepare
    cached seq 200000 >expected
    cached --cached-only seq 200000 | {
        read -r first
        set_ttl 0 "$(entries)"
        echo "$first"
        cat
    } | cmp - expected
}

@test "ten misses and ten hits count as that, and ttlfs's own lookups as neither" {
    prepare
    for i in {1..10} {1..10}; do
        cached ./count "$i"
    done
    cached --force ./count 1
    ttlfs ls
    for name in hits misses run_hits run_misses; do
        assert_equal "$name $(counter "$name")" "$name 10"
    done
}

@test "a miss counts once, whether it runs or not, and a caller that waited is a hit" {
    prepare
    run -1 cached --cached-only ./slow
    in_background crowd 3 ttlfs run --ttl 1h ./slow >out
    wait_until waiters_are 2
    touch go
    assert_exits 0 $!
    let_pass 2
    run -1 ttlfs run --ttl 1ms --cached-only ./slow
    assert_equal "$(counter run_hits) $(counter run_misses) $(counter hits)" "2 3 2"
}

@test "each hit saves the time that the run took" {
    prepare
    cached sleep 0.05
    assert counter_is run_saved_ms 0
    cached sleep 0.05
    saved=$(counter run_saved_ms)
    assert [ "$saved" -ge 50 ]
    cached sleep 0.05
    assert counter_is run_saved_ms $((2 * saved))
}

@test "runs that fail in the background are counted, and no others" {
    prepare
    run -1 cached false
    cached --warm ./count
    wait_until stored_is 1 ./count
    cached --warm false
    wait_until counter_is run_background_failures 1
    cached --warm sh -c 'kill $$'
    wait_until counter_is run_background_failures 2
}

@test "--plain uses a mount that is there" {
    prepare
    assert_prints 1 cached --plain --dir "$M/sub" ./count
    assert_prints 1 cached --dir "$M/sub" ./count
    assert_names "$M/sub" "ttlfs-run-$EUID"
}

@test "--timeout ends a call whose daemon stops while the command runs" {
    mount_fs
    pid=$(counter pid)
    run timeout --verbose 20 ttlfs run --ttl 1h --timeout 1s -- sh -c "kill -STOP $pid"
    kill -CONT "$pid"
    assert_failure 124
    refute_output # timeout(1) gives the same status, but ttlfs is to have ended by itself.
}
