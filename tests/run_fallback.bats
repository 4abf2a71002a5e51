#!/usr/bin/env bats
# ttlfs run: where entries go when no mount can be had.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# prepare_without_fuse [SIZE]: `inside` has no /dev/fuse that can be opened, and memory of that size.
prepare_without_fuse() {
    prepare_without_mount
    make_namespace_with_memory "$@"
    inside mount --bind -o nodev /dev/fuse /dev/fuse
}

cached_inside() {
    inside ttlfs run --ttl 1h --no-cwd "$@"
}

@test "without FUSE, entries go to a private folder in memory, with no warning" {
    prepare_without_fuse
    assert_prints 1 cached_inside "$T/count"
    assert_prints 1 cached_inside --dir "$T//./mnt/" "$T/count"
    assert is_gone "$M"
    assert_equal "$(entries_in shm | wc -l)" 1
    assert_equal "$(find shm/ttlfs-0 -perm /077 ! -type l)" ""
}

@test "each directory has a folder of its own, which ls, flush and --forget reach" {
    prepare_without_fuse
    assert_prints 1 cached_inside "$T/count"
    assert_prints 2 cached_inside --dir "$M/below" "$T/count"
    assert_prints 3 cached_inside --dir "$M-beside" "$T/count"
    assert_equal "$(inside ttlfs ls | wc -l) $(inside ttlfs ls "$M/below" | wc -l)" "2 1"
    cached_inside --forget "$T/count"
    assert_prints 2 cached_inside --dir "$M/below" "$T/count"
    assert_prints 4 cached_inside "$T/count"
    inside ttlfs flush
    assert_prints "" inside ttlfs ls
    assert_prints 3 cached_inside --dir "$M-beside" "$T/count"
}

@test "without FUSE, ls and flush succeed before anything is stored" {
    prepare_without_fuse
    assert_prints "[]" inside ttlfs ls --json
    assert_prints "" inside ttlfs flush
}

@test "a user without FUSE or a writable /tmp has a cache" {
    prepare_without_fuse
    unset TTLFS_DIR
    chmod 755 tmp
    for _ in miss hit; do
        assert_prints 1 inside setpriv --reuid=4321 --regid=4321 --clear-groups \
            ttlfs run --ttl 1h "$T/count"
    done
    assert_names shm/ ttlfs-4321
}

@test "a umask that shuts the owner out is the command's, and not the cache's" {
    prepare_without_fuse
    unset TTLFS_DIR
    chmod 1777 tmp
    program masked 'echo "$n $(umask)"'
    masked() {
        inside setpriv --reuid=4321 --regid=4321 --clear-groups \
            sh -c 'umask 377; exec ttlfs run --ttl 1h "$@"' sh "$@"
    }
    for _ in miss hit; do
        assert_prints "1 0377" masked "$T/masked"
        assert_prints "2 0377" masked --plain --dir /tmp/a/b "$T/masked"
    done
    assert_prints "3 0377" masked "$T/masked" /dev/fd/9
}

@test "a mount that is refused leaves the bare directory empty, and --explain says why" {
    prepare_without_mount
    make_namespace_with_memory
    mkdir "$M"
    printf '#!/bin/sh\necho "ttlfs: no mounts here" >&2; exit 125\n' >bin/mount.ttlfs
    run -0 cached_inside --explain "$T/count"
    assert_line --partial "no mounts here"
    assert_prints 1 cached_inside "$T/count"
    assert_names "$M"
}

@test "a directory with files in it is neither mounted over nor written to" {
    prepare_without_mount
    make_namespace_with_memory
    mkdir "$M"
    touch "$M/mine"
    assert_prints 1 cached_inside "$T/count"
    assert_prints 1 cached_inside "$T/count"
    assert_prints mine inside ls -A "$M"
}

@test "a mount takes the folder's place, and --force, --forget and flush there clear both" {
    prepare_without_fuse
    for word in a b c; do
        cached_inside "$T/count" "$word"
    done
    inside umount /dev/fuse
    inside ttlfs mount
    assert_prints 4 cached_inside "$T/count" a
    cached_inside --forget "$T/count" a
    assert_prints 5 cached_inside --force "$T/count" b
    assert_equal "$(entries_in shm | wc -l)" 1
    inside ttlfs flush
    assert_equal "$(entries_in shm)" ""
}

@test "entries that are meant to last never go to memory" {
    prepare_without_fuse
    for option in persist disk; do
        : >runs
        TTLFS_OPTIONS=$option=$T/kept assert_runs_uncached cached_inside "$T/count"
    done
    mount_fs "persist=$T/db"
    unmount_fs
    : >runs
    assert_runs_uncached cached_inside --dir "$M/below" "$T/count"
    assert_names shm/
    assert_refused "nothing is mounted" inside ttlfs flush
}

@test "options that the daemon refuses get a warning, and no fallback" {
    prepare_without_mount
    make_namespace_with_memory
    TTLFS_OPTIONS=polcy=lru assert_runs_uncached cached_inside "$T/count"
    assert grep -q polcy err
    assert_names shm/
}

@test "a directory in memory that is not the user's own and private is not used" {
    prepare_without_fuse
    mkdir -m 700 shm/real
    for make in 'mkdir -m 750' 'install -d -m 700 -o 4321' 'ln -s real'; do
        : >runs
        $make shm/ttlfs-0
        assert_runs_uncached cached_inside "$T/count"
        assert grep -q "not a private directory" err
        assert_names shm/ttlfs-0/
        rm -r shm/ttlfs-0
    done
}

@test "entries never go to a /dev/shm that is on a disk" {
    [[ $(stat -f -c %T "$T") != tmpfs ]] || skip "needs a scratch directory on a disk"
    prepare_without_fuse
    mkdir disk
    inside mount --bind "$T/disk" /dev/shm
    assert_runs_uncached cached_inside "$T/count"
    assert_names disk
}

@test "a folder takes at most a quarter of its filesystem" {
    prepare_without_fuse 1M
    for i in {1..8}; do
        cached_inside sh -c 'head -c 60K /dev/zero' "$i" >/dev/null
    done
    assert [ "$(entries_in shm | wc -l)" -le 4 ]
    cached_inside --cached-only sh -c 'head -c 60K /dev/zero' 8 >/dev/null
}

@test "a full filesystem does not fail the command, and leaves no litter" {
    prepare_without_fuse 1M
    assert_error ENOSPC put 2M shm/filler
    assert_runs_uncached cached_inside "$T/count"
    truncate -s -64K shm/filler
    cached_inside seq 40000 2>err | cmp - <(seq 40000)
    assert grep -q "No space" err
    assert_equal "$(find shm/ttlfs-0 -type f ! -name usage)" ""
}

@test "the dead entries of a folder that is no longer used are swept too" {
    prepare_without_fuse
    inside ttlfs run --ttl 1ms --dir "$T/abandoned" true
    let_pass 5
    cached_inside "$T/count"
    assert_equal "$(entries_in shm | wc -l)" 1
}
