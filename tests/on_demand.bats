#!/usr/bin/env bats
# Mounts that dir and run make: the options that they remember, and what they do not inherit.
# shellcheck disable=SC2016,SC2030,SC2031,SC2088 # ttlfs expands the tildes, and tests share nothing

load helpers
load persisting

demand() {
    timeout 40 "$@" ttlfs dir >/dev/null
}

cached_date() {
    timeout 40 "$@" ttlfs run --ttl 1h --no-cwd -- date +%N </dev/null
}

assert_persists_in() {
    assert_equal "$(sed -n 's/^persist_file //p' "$M/.ttlfs/stats")" "$1"
}

# soft_limit NAME: the daemon's.
soft_limit() {
    prlimit --pid "$(counter pid)" "--$1" --raw --noheadings --output SOFT
}

@test "after a crash, a mount made on demand has the keys and the options of the last one" {
    mount_persistent size=3M,policy=lfu,noexec
    echo v >"$M/key"
    sync "$M"
    kill_daemon
    run -0 demand
    assert_output ""
    assert_value "$M/key" v
    assert counter_is size_bytes $((3 << 20))
    assert counter_is policy allkeys-lfu
    assert grep -q " $M .*noexec" /proc/mounts
}

@test "a job without TTLFS_OPTIONS gets the database of one that had it, from any directory" {
    mkdir "a, b" elsewhere
    ln -s "$T" link
    first=$(cd "a, b" && cached_date env TTLFS_OPTIONS=persist=db XDG_STATE_HOME="$T/state")
    unmount_fs
    cd elsewhere
    assert_equal "$(cached_date env TTLFS_DIR=../link/mnt/)" "$first"
    assert_persists_in "$T/a, b/db"
}

@test "options are remembered privately, for that directory alone, and only with a database" {
    mount_fs size=1M
    assert_names "$HOME"
    unmount_fs
    (umask 0 && mount_persistent)
    assert_equal "$(stat -c %a "$HOME"/.local/state/ttlfs{,/*})" $'700\n600'
    M=$T/other
    TTLFS_DIR=$M demand
    assert_persists_in ""
}

@test "without HOME, or with another user's, root's options are in the password database's home" {
    make_namespace
    mkdir listed borrowed
    chown nobody borrowed
    echo "root:x:0:0::$T/listed:/bin/sh" >passwd
    inside mount --bind "$T/passwd" /etc/passwd
    HOME=$T/borrowed inside ttlfs mount -o "persist=$T/db"
    inside ttlfs umount
    assert_names borrowed
    inside env -u HOME ttlfs dir
    inside grep -qx "persist_file $T/db" "$M/.ttlfs/stats"
}

@test "TTLFS_OPTIONS displaces remembered options only if it names a database" {
    mount_persistent size=3M
    unmount_fs
    TTLFS_OPTIONS=size=64K demand
    assert_persists_in "$T/db"
    assert counter_is size_bytes $((3 << 20))
    unmount_fs
    TTLFS_OPTIONS=persist=$T/new demand
    unmount_fs
    demand
    assert_persists_in "$T/new"
    assert counter_is size_bytes $((256 << 20))
}

@test "mounting without persist= forgets the options and says so, and a failed mount does not" {
    mount_persistent
    assert_refused "already mounted" mount_fs
    unmount_fs
    assert_refused "make its directory" mount_fs "persist=$T/missing/db"
    demand
    assert_persists_in "$T/db"
    unmount_fs
    run -0 mount_fs
    assert_output --partial "no longer persists"
    unmount_fs
    demand
    assert_persists_in ""
}

@test "a remembered database that cannot be used is not silently left out" {
    mkdir disk
    DB=$T/disk/db mount_persistent
    unmount_fs
    rm -r disk
    assert_refused "options are remembered" demand
    refute is_mounted
}

@test "damaged options are refused, until an explicit mount replaces them" {
    mount_persistent
    unmount_fs
    truncate --size=-1 "$HOME"/.local/state/ttlfs/*
    assert_refused "ttlfs mount" demand
    mount_persistent
    unmount_fs
    demand
}

@test "where options cannot be remembered, the mount works and warns" {
    touch "$HOME/.local"
    run -0 cached_date env "TTLFS_OPTIONS=persist=$T/db"
    assert_line --regexp '^ttlfs: cannot remember .* lack them$'
    assert_persists_in "$T/db"
}

@test "a directory below a dead mount brings that mount back" {
    mount_persistent
    kill_daemon
    TTLFS_DIR=$M/a/b demand
    assert_persists_in "$T/db"
    assert [ -d "$M/a/b" ]
}

@test "many callers at once share one mount of a remembered database" {
    mount_persistent
    unmount_fs
    run -0 timeout 60 xargs -P 20 -I '{}' ttlfs dir < <(seq 20)
    assert_equal "$(sort -u <<<"$output")" "$M"
    assert_equal "$(grep -cF " $M " /proc/mounts)" 1
    assert_persists_in "$T/db"
}

@test "dir, a miss and a hit warn if the live mount lacks the database in TTLFS_OPTIONS" {
    for options in "" "persist=$T/other"; do
        mount_fs "$options"
        for command in demand cached_date cached_date; do
            run -0 "$command" env "TTLFS_OPTIONS=size=1M, Persist=$T/db"
            assert_equal "$(grep -c "^ttlfs: TTLFS_OPTIONS asks for persist=$T/db" <<<"$output")" 1
        done
        unmount_fs
    done
}

@test "there is no warning if the mount has that database under another name" {
    mount_persistent
    ln -s "$T/db" "$HOME/link"
    run -0 demand env 'TTLFS_OPTIONS=persist=~/link'
    assert_output ""
}

@test "a leading tilde in TTLFS_DIR is the home directory" {
    assert_equal "$(TTLFS_DIR='~/cache' timeout 20 ttlfs dir)" "$HOME/cache"
    assert [ -f "$HOME/cache/.ttlfs/stats" ]
    assert_refused TTLFS_DIR demand env 'TTLFS_DIR=~no-such-user/cache'
    assert_refused persist mount_fs 'persist=~no-such-user/db'
    assert_names "$T" own-home reports
}

@test "the daemon has none of its first caller's environment, but for the sanitizers'" {
    cached_date env TOKEN=hunter2
    run -0 tr '\0' '\n' <"/proc/$(counter pid)/environ"
    refute_output --partial hunter2
    assert_line "ASAN_OPTIONS=$ASAN_OPTIONS"
    assert_line "UBSAN_OPTIONS=$UBSAN_OPTIONS"
}

@test "the daemon has none of its first caller's soft limits" {
    demand prlimit --cpu=50: --fsize=9999: --as=$((1 << 60)): --data=$((1 << 60)): \
        --nofile=30: --stack=1000000:
    for limit in cpu fsize as data; do
        assert_equal "$limit $(soft_limit "$limit")" "$limit unlimited"
    done
    assert_equal "$(soft_limit nofile) $(soft_limit stack)" "1024 $((8 << 20))"
}

@test "the daemon has none of its first caller's scheduling, umask or signal settings" {
    first_cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    (umask 777 && demand taskset -c "$first_cpu" ionice -c idle chrt --batch 0 choom -n 1000 -- \
        env --ignore-signal=USR1 --block-signal=USR2)
    pid=$(counter pid)
    assert [ "$(taskset -p "$pid" | sed 's/.*: //')" = "$(taskset -p $$ | sed 's/.*: //')" ]
    refute_regex "$(ionice -p "$pid")" idle
    assert_regex "$(chrt -p "$pid")" SCHED_OTHER
    assert [ "$(cat "/proc/$pid/oom_score_adj")" -lt 1000 ]
    assert grep -qx 'Umask:.0022' "/proc/$pid/status"
    read -r blocked ignored < <(ps -o blocked=,ignored= -p "$pid")
    assert_equal $(((0x$blocked | 0x$ignored) & 0xa00)) 0
}

@test "root's daemon is not as nice as its first caller" {
    need_root
    demand nice -n 19
    assert_equal $(($(ps -o ni= -p "$(counter pid)"))) 0
}

@test "under a hard limit nothing is mounted on demand, but a live mount is used" {
    for limit in cpu=100 fsize=100000 as=$((1 << 60)) data=$((1 << 60)); do
        assert_refused "hard limit" demand prlimit "--$limit"
        run -0 cached_date env "TTLFS_OPTIONS=persist=$T/db" prlimit "--$limit"
        assert_line --index 0 --regexp '^ttlfs: [^;]*hard limit[^;]*;[^;]*;[^;]*not cached$'
        assert_line --index 1 --regexp '^[0-9]+$'
        assert is_gone "$M"
    done
    demand
    assert_equal "$(cached_date prlimit --cpu=100)" "$(cached_date)"
}
