# shellcheck shell=bash
# What every suite shares. Each test gets a scratch directory, $T, and in it a mount point, $M, and
# a $HOME, where ttlfs remembers the options of persistent mounts.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=${BUILD:-$ROOT/build}

is_sanitized() {
    grep -qE '__(asan|tsan)_init' "$BUILD/ttlfs"
}

setup() {
    # Not bats's own directory: tests that drop root must be able to reach this one.
    T=$(mktemp -d "${TMPDIR:-/tmp}/ttlfs-test.XXXXXX")
    chmod 755 "$T"
    mkdir -m 1777 "$T/reports"
    mkdir "$T/own-home"
    M=$T/mnt
    other_mounts=() other_directories=() # which the test made, for the teardown to remove
    PATH=$BUILD:$BUILD/tests:$PATH
    export LC_ALL=C TTLFS_DIR=$M HOME=$T/own-home
    export ASAN_OPTIONS=log_path=$T/reports/asan UBSAN_OPTIONS=log_path=$T/reports/ubsan
    export TSAN_OPTIONS=log_path=$T/reports/tsan:suppressions=$ROOT/tests/fixtures/tsan-suppressions.txt
    unset TTLFS_OPTIONS TTLFS_TTL TTLFS_SCOPE TTLFS_PLAIN NO_COLOR
    cd "$T" || return
}

# Unmounts whatever the test left, and fails if a daemon died or a sanitizer spoke.
teardown() {
    local mount failed=0
    cd / || return
    exec 7>&- 8>&- 9>&- # the descriptors on which tests keep files open
    leave_namespace || failed=1
    stop_background
    while read -r mount; do
        mount=$(printf %b "${mount//\\/\\0}")
        if [[ $(timeout 10 stat -f "$mount" 2>&1) == *"not connected"* ]]; then
            echo "the daemon of $mount died"
            failed=1
        fi
        if ! wait_until timeout 40 ttlfs umount --force "$mount"; then
            fusermount3 -uz "$mount"
            failed=1
        fi
    done < <(awk -v top="$T/" '$3 == "fuse.ttlfs" && index($2, top) == 1 { print $2 }' /proc/mounts)
    for mount in "${other_mounts[@]}"; do
        umount "$mount" || failed=1
    done
    if compgen -G "$T/reports/*" >/dev/null; then
        cat "$T"/reports/*
        failed=1
    fi
    rm -rf --one-file-system "$T" "${other_directories[@]}"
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

# mount_fs [OPTIONS]: under ON_DISK=1, a mount that keeps nothing else gets a new disk= directory.
mount_fs() {
    local options=${1:-}
    if [[ -n ${ON_DISK:-} && ! $options =~ (persist|disk)= ]]; then
        options+=,disk=$(mktemp -d "$T/values.XXXXXX")
    fi
    timeout 20 ttlfs mount "$M" -o "$options"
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

is_mounted() {
    grep -qF " $M fuse.ttlfs " /proc/mounts
}

# has_exited PID: true of a zombie too, which an orphan may stay in a container.
has_exited() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# assert_exits STATUS PID
assert_exits() {
    local status=0
    wait_until has_exited "$2" || return
    wait "$2" || status=$?
    assert_equal "$status" "$1"
}

# enter_fs [OPTIONS]: mounts, and changes into the mount.
enter_fs() {
    mount_fs "$@" && cd "$M" || return
}

unmount_fs() {
    cd "$T" && timeout 40 ttlfs umount "$M"
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

now_ms() {
    local -r microseconds=${EPOCHREALTIME/[.,]/}
    echo "${microseconds%???}"
}

# clock_is_past MILLISECONDS
clock_is_past() {
    (($(now_ms) > $1))
}

# let_pass MILLISECONDS: for a deadline to pass with nothing touching the mount.
let_pass() {
    wait_until clock_is_past $(($(now_ms) + $1))
}

# deadline_ms PATH: its deadline in Unix milliseconds.
deadline_ms() {
    local date
    date=$(attribute expires "$1") && date -d "$date" +%s%3N
}

# assert_deadline PATH TTL_MS START_MS: its TTL started between START_MS and now.
assert_deadline() {
    local deadline
    deadline=$(deadline_ms "$1") || return
    ((deadline >= $3 + $2 - 1 && deadline <= $(now_ms) + $2 + 1)) ||
        fail "$1 dies $((deadline - $3)) ms after the start, not $2"
}

# set_expires DATE PATH...
set_expires() {
    setfattr -n user.expires -v "$1" "${@:2}"
}

# put SIZE PATH...: writes that many bytes to each.
put() {
    local path
    for path in "${@:2}"; do
        head -c "$1" /dev/zero >"$path" || return
    done
}

# assert_error ERRNO COMMAND...
# shellcheck disable=SC2154 # run sets status and output
assert_error() {
    local -rA texts=(
        [EACCES]="Permission denied" [EAGAIN]="Resource temporarily unavailable"
        [EEXIST]="File exists" [EINVAL]="Invalid argument" [ENODATA]="No such attribute|No data"
        [ENOENT]="No such file" [ENOSPC]="No space left" [EOPNOTSUPP]="not supported"
        [ERANGE]="out of range" [EROFS]="Read-only file system"
        [ENAMETOOLONG]="name too long" [E2BIG]="list too long" [EXDEV]="cross-device"
        [EPERM]="not permitted"
    )
    run "${@:2}"
    [[ $status != 0 && $output =~ ${texts[$1]:?} ]] ||
        fail "expected $1 from '${*:2}', got status $status: $output"
}

# assert_refused TEXT COMMAND...: it fails as ttlfs does, with one line that has TEXT in it.
assert_refused() {
    run "${@:2}"
    assert_failure 125
    assert_output --partial "$1"
    [[ $output != *$'\n'* ]] || fail "more than one line: $output"
}

# assert_value PATH TEXT
assert_value() {
    assert_equal "$(cat "$1")" "$2"
}

# assert_names DIR [NAME...]: it lists just these, which are given in order.
assert_names() {
    local names
    names=$(ls -A "$1") || return
    assert_equal "${names//$'\n'/ }" "${*:2}"
}

# Makes a mount namespace for `inside`, where a test may mount over /dev, /etc and /tmp. Its /tmp is
# $T/tmp, and the programs are copied to where any user can run them.
make_namespace() {
    need_root
    mkdir -m 1777 "$T/tmp"
    install -D -t "$T/bin" "$BUILD/ttlfs" "$BUILD/mount.ttlfs"
    PATH=$T/bin:$PATH
    in_background unshare --mount --propagation private sh -c "touch '$T/unshared'; exec sleep 600"
    wait_until test -e "$T/unshared" || return
    namespace_pid=$!
    # The namespace's copies of other mounts would keep their daemons from ending.
    inside umount --all --lazy --no-canonicalize --types fuse.ttlfs || true
    if [[ $T == /tmp/* ]]; then
        mkdir -p "$T$T"
        inside mount --bind "$T" "$T$T"
    fi
    inside mount --rbind "$T/tmp" /tmp
}

inside() {
    timeout 40 nsenter --target "${namespace_pid:?}" --mount "$@"
}

leave_namespace() {
    [[ -z ${namespace_pid:-} ]] || inside umount --all --no-canonicalize --types fuse.ttlfs
}

# mount_in_pid_namespace [OPTIONS]: the daemon reads every caller's pid as 0. Unmount it in the test.
mount_in_pid_namespace() {
    need_root
    # The leak checker needs a /proc of the daemon's own namespace.
    in_background env "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0" \
        unshare --pid --fork --kill-child mount.ttlfs -f "$M" -o "${1:-}"
    wait_until test -e "$M/.ttlfs/stats"
}
