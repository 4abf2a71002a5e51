# shellcheck shell=bash
# What every suite shares. Each test gets a scratch directory, $T, and a mount point in it, $M.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=${BUILD:-$ROOT/build}

setup() {
    # Not bats's own directory: tests that drop root must be able to reach this one.
    T=$(mktemp -d "${TMPDIR:-/tmp}/ttlfs-test.XXXXXX")
    chmod 755 "$T"
    mkdir -m 1777 "$T/reports"
    M=$T/mnt
    PATH=$BUILD:$BUILD/tests:$PATH
    export LC_ALL=C TTLFS_DIR=$M
    export ASAN_OPTIONS=log_path=$T/reports/asan UBSAN_OPTIONS=log_path=$T/reports/ubsan
    unset TTLFS_TTL TTLFS_SCOPE NO_COLOR
    cd "$T" || return
}

# Unmounts whatever the test left, and fails if a daemon died or a sanitizer spoke.
teardown() {
    local mount failed=0
    cd / || return
    stop_background
    while read -r mount; do
        mount=$(printf %b "${mount//\\/\\0}")
        if [[ $(timeout 10 stat -f "$mount" 2>&1) == *"not connected"* ]]; then
            echo "the daemon of $mount died"
            failed=1
        fi
        if ! wait_until timeout 40 ttlfs umount "$mount"; then
            fusermount3 -uz "$mount"
            failed=1
        fi
    done < <(awk -v top="$T/" '$3 == "fuse.ttlfs" && index($2, top) == 1 { print $2 }' /proc/mounts)
    if compgen -G "$T/reports/*" >/dev/null; then
        cat "$T"/reports/*
        failed=1
    fi
    rm -rf --one-file-system "$T"
    return "$failed"
}

# Kills the test's own background jobs. bats's watchdog is a job too, and must be left alone.
stop_background() {
    local pid
    for pid in "${background_pids[@]}"; do
        kill -KILL "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    background_pids=()
}

# in_background COMMAND...: starts it, to be killed at the test's end. $! is its pid.
in_background() {
    "$@" 3>&- &
    background_pids+=("$!")
}

# mount_fs [OPTIONS]
mount_fs() {
    timeout 20 ttlfs mount "$M" -o "${1:-}"
}

# wait_until COMMAND...: polls for up to 20 seconds.
wait_until() {
    local -ri give_up=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < give_up)) || fail "timed out waiting for: $*" || return
        sleep 0.01
    done
}

# counter NAME: its value in the mount's stats.
counter() {
    awk -v name="$1" '$1 == name { print $2 }' "$M/.ttlfs/stats"
}

# counter_is NAME VALUE
counter_is() {
    [[ $(counter "$1") == "$2" ]]
}

# attribute NAME PATH: the value of user.NAME.
attribute() {
    getfattr --absolute-names --only-values -n "user.$1" "$2"
}

# set_ttl DURATION PATH...
set_ttl() {
    setfattr -n user.ttl -v "$1" "${@:2}"
}

# assert_ttl PATH SECONDS: its TTL was set to about that a moment ago.
assert_ttl() {
    local left
    left=$(attribute ttl "$1") || return
    ((left <= $2 && left > $2 - 30)) || fail "$1 has $left seconds left, not about $2"
}

assert_no_ttl() {
    run attribute ttl "$1"
    assert_failure
    assert_output --partial "No such attribute"
}

is_gone() {
    [[ ! -e $1 && ! -L $1 ]]
}
