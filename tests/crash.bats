#!/usr/bin/env bats
# persist= when things go wrong: kills, full disks, and files that must be refused.

load helpers
load persisting

# CRASH_ROUNDS=1000 runs it long.
@test "after kill -9 at any moment, the mount is in one earlier state with all that was synced" {
    survive_kills mount_persistent check "${CRASH_ROUNDS:-20}"
    assert_equal "$(sqlite3 db 'PRAGMA integrity_check')" ok
}

@test "a change is saved without being asked for" {
    mount_persistent
    echo v >"$M/key"
    wait_until is_saved
    crash_and_remount
    assert_value "$M/key" v
}

@test "a fill that had not ended comes back as it was, unless it was synced" {
    mount_persistent
    echo old >"$M/key"
    exec 7>"$M/key" 8>"$M/new" 9>"$M/synced"
    echo half >&7
    echo half >&8
    echo whole >&9
    sync "$M/synced"
    crash_and_remount
    assert_names "$M" key synced
    assert_value "$M/key" old
    assert_value "$M/synced" whole
}

@test "a synchronous write is committed before it returns" {
    mount_persistent
    mkfifo input
    in_background dd if=input of="$M/key" oflag=dsync bs=6 status=none
    exec 7>input
    echo first >&7
    echo again >&7
    has_both() { [[ $(stat -c %s "$M/key") == 12 ]]; } # A reader would wait for dd to end.
    wait_until has_both
    crash_and_remount
    assert_equal "$(head -1 "$M/key")" first
}

@test "an SQLite database inside the mount keeps its commits through a crash" {
    mount_persistent
    sqlite3 "$M/inner" 'PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (42)'
    crash_and_remount
    assert_equal "$(sqlite3 "$M/inner" 'SELECT x FROM t')" 42
}

@test "a round ends beside writers that are faster than it" {
    mount_persistent
    for name in a b; do
        in_background bash -c "while dd if=/dev/zero of='$M/$name' bs=1M count=60 conv=notrunc status=none; do :; done"
    done
    put 60000 "$M"/{1..300}
    in_background bash -c "while truncate -s 60000 '$M'/{1..300}; do :; done"
    for _ in 1 2 3; do
        timeout 60 sync "$M"
    done
}

@test "a round ends on a slow disk beside a stream of new keys" {
    cc -shared -fPIC -D_GNU_SOURCE -o slow-disk.so "$ROOT/tests/fixtures/slow-disk.c"
    LD_PRELOAD=$T/slow-disk.so ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
        mount_persistent size=2G
    for name in a b; do
        mkdir "$M/$name"
        in_background make-names "$M/$name"
    done
    has_many() { (($(counter keys) > 10000)); }
    wait_until has_many
    # An fsync that hangs cannot be killed, so the daemon goes before the verdict.
    in_background sh -c "sync '$M' && touch synced"
    run timeout 60 sh -c 'until test -e synced; do sleep 0.05; done'
    kill_daemon
    stop_background
    fusermount3 -uz "$M"
    assert_success
}

use_small_disk() {
    make_small_disk 2M
    DB=$T/disk/db
}

@test "saving goes on once a value that fits in the log, but not in the file too, is removed" {
    use_small_disk
    mount_persistent
    put 1300K "$M/large"
    assert_error ENOSPC sync "$M"
    rm "$M/large"
    echo v >"$M/small"
    sync "$M"
    crash_and_remount
    assert_names "$M" small
}

@test "large values can be removed from a disk that others have filled" {
    use_small_disk
    mount_persistent
    put 300K "$M"/{kept,removed}
    sync "$M/.ttlfs/stats"
    fill_disk
    rm "$M/removed"
    sync "$M"
    crash_and_remount
    assert_names "$M" kept
}

@test "many small keys can be removed from a disk that others have filled" {
    use_small_disk
    mount_persistent
    for key in {1..700}; do
        printf %900s "$key" >"$M/$key"
    done
    sync "$M/.ttlfs/stats"
    fill_disk
    rm "$M"/*[^0] "$M"/*[^0]0
    wait_until sync "$M/.ttlfs/stats"
    crash_and_remount
    assert_names "$M" {1..7}00
}

@test "removing keys needs next to no room on the disk" {
    use_small_disk
    mount_persistent
    for key in {1..14}; do
        put 100K "$M/$key"
        sync "$M/.ttlfs/stats"
    done
    rm "$M"/*
    remount
    assert_names "$M"
}

@test "on a full disk the mount serves, says that it cannot save, and catches up when there is room" {
    use_small_disk
    mount_persistent
    echo early >"$M/early"
    sync "$M"
    fill_disk
    put 500K "$M/late"

    assert_error ENOSPC sync "$M/late"
    assert_equal "$(wc -c <"$M/late")" 512000
    (($(counter persist_errors) > 0 && $(counter persist_lag_ms) > 0))
    run ttlfs stats
    assert_line --regexp '^Errors .*now: No space left'
    assert_refused "cannot save to $DB: No space left on device" ttlfs umount
    is_mounted

    rm disk/ballast
    wait_until counter_is persist_error none
    wait_until is_saved
    crash_and_remount
    assert_names "$M" early late
    assert_equal "$(wc -c <"$M/late")" 512000
}

@test "a forced unmount that cannot save fails, and leaves what was saved before" {
    (ulimit -f 200 && mount_persistent)
    echo early >"$M/early"
    sync "$M"
    put 500K "$M/late"
    assert_refused "the last save to $T/db failed: File too large" ttlfs umount --force
    mount_persistent
    assert_names "$M" early
}

@test "a daemon whose last save fails says so and exits with an error" {
    (ulimit -f 200 && exec mount.ttlfs -f "$M" -o "persist=$T/db") 2>errors 3>&- &
    wait_until test -e "$M/.ttlfs/stats"
    put 500K "$M/late"
    fusermount3 -u "$M"
    assert_exits 125 "$!"
    grep -qF "cannot save to $T/db" errors
    [[ -e db-wal ]]
}

@test "fsync fails while the database has been moved away" {
    mount_persistent
    mv db moved
    echo v >"$M/key"
    run sync "$M/key"
    assert_failure
    assert_refused "moved or removed" ttlfs umount
    mv moved db
    remount
    assert_value "$M/key" v
}

@test "a second daemon is refused the file, and the first goes on" {
    mount_persistent
    assert_refused "cannot use $T/db: it is in use" ttlfs mount "$T/second" -o "persist=$T/db"
    [[ ! -e $T/second ]]
    echo v >"$M/key"
    remount
    assert_value "$M/key" v
}

make_database() {
    mount_persistent
    yes MARK | head -c 100000 >"$M/large"
    echo TINY >"$M/tiny"
    unmount_fs
}

# overwrite_text FILE TEXT: spoils its first occurrence.
overwrite_text() {
    local offset
    offset=$(grep -abo -m1 "$2" "$1" | head -1)
    printf X | dd of="$1" bs=1 seek="${offset%:*}" conv=notrunc status=none
}

@test "a truncated file is refused" {
    make_database
    for size in -1 -4096 4096 50 3; do
        truncate -s "$size" db
        assert_file_refused "it is damaged"
    done
}

@test "a file with a wrong byte or a missing row is refused" {
    make_database
    cp db good
    for text in MARK TINY; do
        overwrite_text db "$text"
        assert_file_refused "it is damaged"
        cp good db
    done
    for damage in 'DELETE FROM chunk WHERE position = 0' 'DELETE FROM node WHERE size = 5' \
        'DELETE FROM mount' 'DROP TABLE link' 'UPDATE node SET parent = 9'; do
        sqlite3 db "$damage"
        assert_file_refused "it is damaged"
        cp good db
    done
}

@test "a mount says so if it loses commits from a damaged log, and only then" {
    make_database
    # The daemon empties its own log when it likes, so these commits are made without it.
    sqlite3 db '.dbconfig no_ckpt_on_close on' \
        "CREATE TABLE t (x); INSERT INTO t VALUES ('FIRST'); INSERT INTO t VALUES ('LAST')"
    mkdir good
    cp db db-wal good

    run mount_persistent
    assert_output ""
    for damage in $'\x7f:log is damaged' 'FIRST:log is damaged' 'LAST:damaged or was cut off'; do
        unmount_fs
        cp good/* .
        overwrite_text db-wal "${damage%:*}"
        run mount_persistent
        assert_success
        assert_output --partial "${damage#*:}"
        assert_value "$M/tiny" TINY
    done
}

@test "a foreign file is refused, and so is its log" {
    echo "some notes" >db
    assert_file_refused "not a ttlfs database"
    rm db
    sqlite3 db '.dbconfig no_ckpt_on_close on' 'PRAGMA journal_mode=WAL; CREATE TABLE t(x)'
    [[ -s db-wal ]]
    assert_file_refused "not a ttlfs database"
}

@test "a file of a newer format is refused, even if only its log says so" {
    make_database
    sqlite3 db '.dbconfig no_ckpt_on_close on' 'PRAGMA user_version = 3'
    [[ -s db-wal ]]
    assert_file_refused "newer ttlfs"
    sqlite3 db 'PRAGMA wal_checkpoint'
    assert_file_refused "newer ttlfs"
}

@test "a path that cannot hold a database is refused by name, and nothing is made" {
    mkfifo fifo
    assert_refused "$M/db: it is inside the mount" mount_fs "persist=$M/db"
    assert_refused "$T/no/db: No such file" mount_fs "persist=$T/no/db"
    assert_refused "$T/reports: Is a directory" mount_fs "persist=$T/reports"
    assert_refused "$T/fifo: it is not a ttlfs database" mount_fs "persist=$T/fifo"
    assert_refused "persist takes the path of a file" mount_fs "persist="
    assert_refused "not a directory" ttlfs mount fifo -o persist=db
    assert_names "$T" fifo own-home reports
}
