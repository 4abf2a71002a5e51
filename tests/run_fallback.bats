#!/usr/bin/env bats
# ttlfs run: mounting on first use, and doing without a mount.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# assert_runs_uncached COMMAND...: ./count's first run, with one line of warning.
assert_runs_uncached() {
    "$@" >out 2>err
    assert_value out 1
    assert_equal "$(grep -c '^ttlfs: .*not cached$' err) $(wc -l <err)" "1 1"
}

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

@test "a directory with files in it is neither mounted over nor written to" {
    prepare_without_mount
    mkdir "$M"
    touch "$M/mine"
    assert_runs_uncached cached --dir "$M" ./count
    assert_names "$M" mine
}

@test "with no mount to be had, the command runs and the bare directory stays empty" {
    prepare_without_mount
    mkdir "$M"
    install -D "$BUILD/ttlfs" alone/ttlfs
    printf '#!/bin/sh\necho "ttlfs: no FUSE here" >&2; exit 125\n' >alone/mount.ttlfs
    chmod +x alone/mount.ttlfs
    assert_runs_uncached alone/ttlfs run --ttl 1h ./count
    assert grep -q "no FUSE here" err
    assert_names "$M"
}

@test "without a mount, the command keeps its input, its status and an expiry file" {
    prepare_without_mount
    program reads 'cat; echo 5m >"$TTLFS_EXPIRES_FILE" && exit 3'
    run -3 cached --dir count/below --stdin ./reads <<<text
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
