#!/usr/bin/env bats
# persist=: what comes back after an unmount, and what the file holds.

load helpers
load persisting
load scripting

# Something of every kind that is stored.
make_specimens() {
    mkdir -p "$M/a/b" "$M/dated" "$M/"$'odd \n\xff name'
    echo small >"$M/a/small"
    : >"$M/empty"
    head -c 5000 /dev/urandom >"$M/a/b/medium"
    head -c 200000 /dev/urandom >"$M/large"
    echo end | dd of="$M/sparse" bs=1 seek=9000000000 status=none
    fallocate --keep-size --length 100000 "$M/a/small"
    ln "$M/large" "$M/a/link"
    ln -s "$(printf %02000d 1)" "$M/symlink"
    mkfifo "$M/fifo"
    chmod 4751 "$M/large"
    touch -d '1950-01-01 00:00:00.123456789' "$M/empty"
    setfattr -n user.note -v 0x00ff0a "$M/large" "$M/a"
    setfattr -n user.blank "$M/large"
    setfattr -n user.pin -v 1 "$M/empty" "$M/a/b"
    setfattr -n user.idle -v 1h "$M/a/b/medium" "$M/a/b"
    set_ttl 1d "$M/a/small" "$M/a" "$M"
    set_expires +2d "$M/dated" "$M/large"
}

@test "everything comes back after an unmount" {
    mount_persistent
    make_specimens
    before=$(describe_tree "$M")
    remount
    assert_equal "$(describe_tree "$M")" "$before"
    (($(stat -c %b "$M/a/small") > 190 && $(stat -c %b "$M/sparse") < 9))
    assert_equal "$(tail -c 4 "$M/sparse")" end
    assert_equal "$(stat -c %a "$T/db")" 600
    unmount_fs
    assert_equal "$(echo "$T"/db*)" "$T/db"
}

@test "random operations leave the same tree after each restart" {
    mount_persistent
    for seed in 1 2 3 4; do
        mkdir "$M/$seed"
        differ "$M/$seed" - "$seed" 4000
        find "$M" -type f -name '*1' -exec setfattr -n user.ttl -v 1h {} +
        before=$(describe_tree "$M")
        remount
        assert_equal "$(describe_tree "$M")" "$before"
    done
    (($(counter keys_with_ttl) > 0))
}

@test "keys that died meanwhile are gone, and the others keep their deadlines" {
    mount_persistent
    mkdir "$M/dated"
    touch "$M/dies" "$M/stays" "$M/dated/key"
    set_ttl 1h "$M/stays"
    set_expires +1s "$M/dies" "$M/dated"
    deadline=$(deadline_ms "$M/stays")
    death=$(deadline_ms "$M/dated")
    unmount_fs
    wait_until clock_is_past "$death"
    mount_persistent
    counter_is keys 1
    assert_names "$M" stays
    assert_equal "$(deadline_ms "$M/stays")" "$deadline"
}

@test "the order of eviction comes back, reads included" {
    mount_persistent size=64K
    put 14000 "$M"/{a,b,c,d}
    sync "$M"
    cat "$M/b" "$M/a" >/dev/null
    remount size=64K
    put 14000 "$M"/{e,f,g}
    assert_names "$M" a e f g
}

@test "the root's options apply when they have changed since the last mount" {
    mount_persistent ttl=1h
    set_ttl 2h "$M"
    chmod 750 "$M"
    remount ttl=1h
    assert_equal "$(attribute ttl "$M") $(stat -c %a "$M")" "7200 750"
    remount ttl=1m,mode=711
    assert_equal "$(attribute ttl "$M") $(stat -c %a "$M")" "60 711"
}

@test "a file larger than the size is trimmed by the policy, or else refused" {
    mount_persistent
    put 14000 "$M"/{1..9}
    unmount_fs
    assert_file_refused "does not fit" size=64K,policy=noeviction
    run mount_persistent size=64K
    assert_success
    assert_output --partial "5 of its keys were evicted"
    remount
    assert_names "$M" 6 7 8 9
}

@test "a file is not trimmed to a size that nobody gave" {
    mount_persistent size=1G
    fallocate --length 140M "$M/a"
    fallocate --length 140M "$M/b"
    unmount_fs
    assert_file_refused "more than the default size; give size="
}

@test "a mount that is made on demand takes TTLFS_OPTIONS" {
    export TTLFS_OPTIONS=persist=$T/db
    first=$(ttlfs run --ttl 1h -- date +%N </dev/null)
    sync "$M"
    kill_daemon
    assert_equal "$(ttlfs run --ttl 1h -- date +%N </dev/null)" "$first"
}

@test "umount, fusermount3 and SIGTERM save too, and a mount straight after waits for that" {
    mount_persistent
    mkdir "$M/many"
    call make-keys "$M/many" 5000
    for round in {1..12}; do
        pid=$(counter pid)
        echo "$round" >"$M/key"
        case $((round % 3)) in
        0) fusermount3 -u "$M" ;;
        1) kill -TERM "$pid" && wait_until eval '! is_mounted' ;;
        2) if ((EUID == 0)); then umount "$M"; else fusermount3 -uz "$M"; fi ;;
        esac
        mount_persistent
        assert_value "$M/key" "$round"
    done
    counter_is keys 5001
}

@test "a mount waits for a daemon that is still saving, and says so on a terminal" {
    mount_persistent
    echo v >"$M/key"
    unmount_fs
    # Such a daemon holds a lock on the first byte alone.
    in_background call lock-byte db 0 'touch locked; until grep -qs waiting said; do sleep 0.01; done'
    wait_until test -e locked
    on_terminal "ttlfs mount '$M' -o persist=db" >said </dev/null
    grep -q "waiting for the last mount to save" said
    assert_value "$M/key" v
}

@test "a fill that SIGTERM cuts off comes back as it was before, or not at all" {
    mount_persistent
    echo old >"$M/key"
    exec 7>"$M/key" 8>"$M/new"
    echo half >&7
    echo half >&8
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    mount_persistent
    assert_names "$M" key
    assert_value "$M/key" old
}

@test "results of ttlfs run outlive a restart" {
    mount_persistent
    first=$(ttlfs run --ttl 1h -- date +%N </dev/null)
    remount
    assert_equal "$(ttlfs run --ttl 1h -- date +%N </dev/null)" "$first"
}

@test "an expired value is wiped from a live mount's files, even with lazy expiry" {
    mount_persistent expiry=lazy
    echo SECRET-small >"$M/small"
    yes SECRET-large | head -c 300000 >"$M/large"
    setfattr -n user.note -v SECRET-attribute "$M/small"
    sync "$M"
    is_on_disk SECRET-small
    is_on_disk SECRET-large
    is_on_disk SECRET-attribute
    set_ttl 50ms "$M/small" "$M/large"
    wait_until is_wiped SECRET
}

@test "no copy of a removed value is left in a page that it was moved out of" {
    mount_persistent
    cd "$M"
    RANDOM=1
    for round in {1..12}; do
        for ((i = 0; i < 400; i++)); do
            printf '%*s' $((RANDOM % 300)) "$((i % 2))-VALUE" >"$((RANDOM % 600))-$((i % 2))"
        done
        sync .
    done
    rm ./*-1
    unmount_fs
    is_on_disk 0-VALUE
    is_wiped 1-VALUE
}

@test "the file shrinks when keys go" {
    mount_persistent
    put 1M "$M"/{1..30}
    remount
    (($(stat -c %s "$T/db") > 30 << 20))
    rm "$M"/{1..29}
    is_small() { (($(cat "$T"/db* | wc -c) < 2 << 20)); }
    wait_until is_small
}

@test "stats show the lag, errors and last commit, for people and programs" {
    mount_persistent
    start=$(now_ms)
    echo v >"$M/key"
    wait_until is_saved
    (($(counter persist_last_commit_ms) >= start))
    run ttlfs stats
    assert_line "Database  $T/db"
    assert_line --regexp '^Lag +0.0 s'
    assert_line --regexp '^Commits +[0-9]+ \(last: 2'
    assert_line --regexp '^Errors +0$'
    assert_equal "$(ttlfs stats --json | jq -r '"\(.persist_file) \(.persist_errors)"')" "$T/db 0"
    run ttlfs stats --prometheus
    assert_line "ttlfs_persist_lag_seconds{mount=\"$M\"} 0.000"
    if command -v promtool; then promtool check metrics <<<"$output"; fi
}

@test "without persist= there are no such stats, and fsync succeeds" {
    mount_fs
    echo v >"$M/key"
    sync "$M/key" "$M"
    run cat "$M/.ttlfs/stats" <(ttlfs stats --json)
    refute_output --partial persist
}

@test "the path may be relative, start with a tilde, or be a link, and its mode is made private" {
    mount_fs persist=db
    echo v >"$M/key"
    unmount_fs
    chmod 644 db
    ln -s db link
    HOME=$T mount_fs 'persist=~/link'
    assert_value "$M/key" v
    assert_equal "$(stat -c %a db db-wal)" $'600\n600'
}

@test "a database of version 1 opens whole" {
    cp "$ROOT/tests/fixtures/version-1.db" "$T/db"
    mount_persistent uid=0,gid=0
    run diff <(describe_tree "$M") "$ROOT/tests/fixtures/version-1.txt"
    assert_success

    remount uid=0,gid=0
    run -0 diff <(describe_tree "$M") "$ROOT/tests/fixtures/version-1.txt"
    unmount_fs
    assert_equal "$(sqlite3 db 'PRAGMA user_version')" 2
}

@test "a database of version 1 that filled its size opens whole in that size" {
    for policy in noeviction lru; do
        cp "$ROOT/tests/fixtures/version-1-full.db" "$T/db"
        for _ in migrating migrated; do
            mount_persistent "size=256K,policy=$policy"
            assert_equal "$(counter keys) $(counter evicted)" "426 0"
            unmount_fs
        done
    done
    mount_persistent size=256K
    put 1K "$M/key"
    assert [ "$(counter used_bytes)" -le $((256 << 10)) ]
}

@test "a database of version 1 that is refused is not migrated" {
    cp "$ROOT/tests/fixtures/version-1.db" "$T/db"
    sqlite3 db 'UPDATE node SET mtime = 1 WHERE id = 1'
    assert_file_refused damaged
}

@test "plain attributes of version 1 stay plain, though their names are builtin now" {
    cp "$ROOT/tests/fixtures/version-1-new-names.db" "$T/db"
    mount_persistent "uid=$EUID"
    remount "uid=$EUID"
    cd "$M"
    assert_equal "$(attribute size photos) $(attribute policy photos) $(attribute unit photos)" \
        "64K keep for ever 1"
    assert_equal "$(attribute size photos/2026/key) $(wc -l <.ttlfs/budgets)" "large 1"
    need_root # The directories are root's.
    setfattr -n user.size -v "still plain" photos
    assert_refused "remove it with setfattr -x" ttlfs config photos/ size=1M
    put 200K photos/2026/large
    set_ttl 0 photos/2026/large
    assert_value photos/2026/key v
    setfattr -x user.size photos
    ttlfs config photos/ size=1M
    assert_equal "$(attribute size photos)" 1048576
}

@test "a database of version 2 opens whole" {
    cp "$ROOT/tests/fixtures/version-2.db" "$T/db"
    mount_persistent uid=0,gid=0
    run -0 diff <(describe_tree "$M") "$ROOT/tests/fixtures/version-2.txt"
    assert_equal "$(attribute expires "$M/cache/new/a")" 2116-12-13T19:06:23.371Z
    assert_equal "$(awk '{ print $1, $2, $4, $NF }' "$M/.ttlfs/budgets" | sort | xargs)" \
        "allkeys-lfu 262144 1 app allkeys-lru 524288 6 cache policy size_bytes keys path"
}
