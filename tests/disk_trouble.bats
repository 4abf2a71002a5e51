#!/usr/bin/env bats
# disk= when things go wrong: kills, and a disk that is slow, full or failing.

load helpers
load persisting
load disk

crash_on_disk() {
    kill_daemon && rm -f "$T"/hang-* && mount_on_disk "$@"
}

# mount_on_faulty_disk [OPTIONS]: see the fixture for the files in $T that spoil it.
mount_on_faulty_disk() {
    local -r library=$BATS_FILE_TMPDIR/faulty-disk.so
    [[ -e $library ]] || cc -shared -fPIC -D_GNU_SOURCE -o "$library" "$ROOT/tests/fixtures/faulty-disk.c"
    FAULTS=$T LD_PRELOAD=$library ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
        mount_on_disk "$@"
}

# The file of a replaced value is kept for 5 s only, which a busy machine can take over a test.
start_reprieve() {
    reprieve_ends_ms=$(($(now_ms) + 5000))
}

# assert_as_before NAME: it has its old value, or else that was due to go before the daemon ended.
assert_as_before() {
    if [[ -e $M/$1 ]] || (($(now_ms) < reprieve_ends_ms)); then
        assert_same "$1"
    fi
}

# CRASH_ROUNDS=1000 runs it long.
@test "after kill -9 at any moment, every value is whole and all that was synced is there" {
    survive_kills mount_on_disk check-disk "${CRASH_ROUNDS:-8}"
    assert_equal "$(sqlite3 disk/index.db 'PRAGMA integrity_check')" ok
    has_value_files "$(sqlite3 disk/index.db 'SELECT count(*) FROM node WHERE file')"
}

@test "a fill that had not ended comes back as it was, unless it was synced" {
    mount_on_disk
    put_random 100K key
    head -c 100K /dev/urandom >synced
    sync "$M"
    start_reprieve
    exec 7>"$M/key" 8>"$M/new" 9>"$M/synced"
    head -c 50K /dev/zero >&7
    head -c 50K /dev/zero >&8
    cat synced >&9
    sync "$M/synced"
    crash_on_disk
    assert_as_before key
    assert_same synced
    rm -f "$M/key"
    assert_names "$M" synced
    wait_until has_value_files 1
}

@test "SIGTERM in mid-fill leaves the old value" {
    mount_on_disk
    put_random 100K key
    sync "$M"
    start_reprieve
    exec 7>"$M/key"
    head -c 50K /dev/zero >&7
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    exec 7>&-
    mount_on_disk
    assert_as_before key
}

@test "SIGTERM leaves no file of a value that was open, but unfinished or unlinked" {
    mount_on_disk
    put 100K "$M/unlinked"
    sync "$M"
    exec 7<"$M/unlinked" 8>"$M/unfinished"
    rm "$M/unlinked"
    head -c 50K /dev/zero >&8
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    has_value_files 0
}

@test "no commit names a file before that is on the disk" {
    mount_on_faulty_disk
    put_random 100K key
    sync "$M"
    touch hang-sync
    start_reprieve
    put 200K "$M"/{key,new}
    wait_until test -e hung-sync
    crash_on_disk
    assert_as_before key
    is_gone "$M/new"
}

@test "a crash between a change in place and its commit does not cost the file" {
    mount_on_faulty_disk
    put_random 100K shortened appended
    sync "$M"
    touch hang-sync
    put 10K "$M/delays-the-commit"
    wait_until test -e hung-sync
    truncate -s 5000 "$M/shortened"
    echo unsaved >>"$M/appended"
    wait_until counter_is disk_unwritten_bytes 0
    crash_on_disk
    assert_same shortened appended
    truncate -s +100 appended "$M/appended"
    remount_on_disk
    assert_same appended
}

@test "a disk that hangs in a read delays only that read" {
    mount_on_faulty_disk
    put_random 1M slow
    echo v >"$M/small"
    sync "$M"
    touch hang-read
    in_background cmp slow "$M/slow"
    wait_until test -e hung-read
    assert_value "$M/small" v
    put 100K "$M/other"
    sync "$M"
    rm hang-read
    assert_exits 0 "$!"
}

@test "a disk that hangs in a write holds up large writes, in bounded memory, and nothing else" {
    mount_on_faulty_disk
    put_random 1M early
    head -c 30M /dev/urandom >large
    sync "$M"
    touch hang-write
    put_random 100K unwritten
    in_background dd if=large of="$M/large" bs=1M status=none
    is_held_up() { (($(counter disk_unwritten_bytes) >= 2 << 20)); }
    wait_until is_held_up
    kill -USR1 "$!" # dd handles this, and the write must not fail for it.

    echo v >"$M/small"
    assert_value "$M/small" v
    assert_same early unwritten
    (($(counter disk_unwritten_bytes) <= 3 << 20))
    rm hang-write
    assert_exits 0 "$!"
    assert_same large
}

@test "punching holes waits for a disk that hangs, as writing does" {
    mount_on_faulty_disk
    put_random 1M key
    sync "$M"
    touch hang-write
    dd if=/dev/zero of="$M/ahead" bs=1M count=2 status=none
    before=$(counter disk_unwritten_bytes)
    in_background fallocate -p -l 8K "$M/key"
    let_pass 200
    after=$(counter disk_unwritten_bytes)
    rm hang-write
    assert_equal "$after" "$before"
    assert_exits 0 "$!"
    fallocate -p -l 8K key
    assert_same key
}

@test "a value that cannot be read is an error once, and then a miss" {
    mount_on_faulty_disk
    put_random 1M key
    sync "$M"
    touch fail-read
    run cat "$M/key"
    assert_output --partial "Input/output error"
    assert_error ENOENT cat "$M/key"
    wait_until has_value_files 0
}

@test "a value that cannot be written or synced fails its fsync and is dropped, and the rest stay" {
    mount_on_faulty_disk
    put_random 100K kept
    sync "$M"
    for call in write sync; do
        touch "fail-$call"
        run dd if=/dev/zero of="$M/$call" bs=100K count=1 conv=fsync
        assert_failure
        assert_output --partial "Input/output error"
        rm "fail-$call"
        wait_until sync "$M"
    done
    assert_names "$M" kept
    crash_on_disk
    assert_names "$M" kept
    assert_same kept
}

@test "a file that can be neither opened nor removed costs its value, and the rest are still saved" {
    mount_on_faulty_disk
    put_random 100K spoilt
    file=$(file_of "$M/spoilt")
    touch fail-remove
    exec 7>>"$M/spoilt"
    # The daemon writes through the descriptor that it has, and meets the link only when it syncs.
    mv "$file" moved
    ln -s nowhere "$file"
    echo more >&7
    exec 7>&-
    wait_until counter_is disk_lost 1
    put_random 200K kept
    wait_until sync "$M"
    crash_on_disk
    assert_names "$M" kept
    assert_same kept
}

@test "once the directory is removed its values are misses, and large writes fail rather than vanish" {
    mount_on_disk
    put_random 100K early
    sync "$M"
    rm -r disk
    assert_error ENOENT cat "$M/early"
    put_random 2K late # It takes one write, since a second could already be refused.
    run ! sync "$M"
    assert_same late
    run ! put 100K "$M/refused"
    echo v >"$M/small"
    assert_refused "the last save" ttlfs umount --force
}

use_small_disk() {
    make_small_disk 32M
    export DISK=$T/disk/ours
}

@test "on a disk smaller than size= the policy evicts, and writes go on" {
    use_small_disk
    mount_on_disk size=1G
    put 1M "$M"/{1..100}
    put_random 1M last
    wait_until sync "$M"
    (($(counter keys) >= 16 && $(counter rejected) == 0))
    crash_on_disk size=1G
    assert_same last
}

@test "a disk that others keep full costs half of the keys at most, and then writes are refused" {
    use_small_disk
    mount_on_disk size=1G
    put 256K "$M"/old-{1..80}
    sync "$M"
    fill_disk
    put 256K "$M/first"
    wait_until is_gone "$M/old-1" # A write may go by a measurement from before the disk filled.

    is_refused() { fill_disk && ! put 256K "$M/new-$((++round))" 2>error; }
    wait_until is_refused
    grep -q "No space left" error
    (($(counter keys) >= 38 && $(counter keys) < 50))

    rm disk/ballast
    wait_until put_random 1M late
    wait_until sync "$M"
    crash_on_disk size=1G
    assert_same late
}

@test "what was written before a disk filled is served, and is saved once there is room" {
    use_small_disk
    mount_on_faulty_disk policy=noeviction
    touch hang-write
    put_random 1M key
    wait_until test -e hung-write
    fill_disk
    rm hang-write
    assert_error ENOSPC sync "$M"
    assert_same key
    assert_error ENOSPC put 1M "$M/refused"
    assert_refused "No space left on device" ttlfs umount

    rm disk/ballast
    wait_until sync "$M"
    crash_on_disk
    assert_same key
}
