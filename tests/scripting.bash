# shellcheck shell=bash
# shellcheck disable=SC2016 # the scripts expand these
# What the suites of the scripting commands share.

# A suite NAME_plain.bats is a link to NAME.bats, whose tests it runs with a plain directory at $M.
is_plain() {
    [[ $BATS_TEST_FILENAME == *_plain.bats ]]
}

# prepare [OPTIONS]: a mount, no standard input, and ./count, which prints how often it has run.
prepare() {
    if is_plain; then
        prepare_plain "$@"
    else
        prepare_without_mount
        mount_fs "$@"
    fi
}

# prepare_plain [OPTIONS]
prepare_plain() {
    prepare_without_mount
    mkdir "$M"
    export TTLFS_PLAIN=1 TTLFS_OPTIONS=${1:-}
}

# make_namespace_with_memory [SIZE]: `inside` gets a /dev/shm of its own, which $T/shm leads to.
make_namespace_with_memory() {
    make_namespace
    inside mount -t tmpfs -o "size=${1:-64M}" shm /dev/shm
    ln -s "/proc/${namespace_pid:?}/root/dev/shm" "$T/shm"
}

prepare_without_mount() {
    exec </dev/null
    : >"$T/runs"
    chmod 666 "$T/runs"
    program count 'echo "$n"'
    program slow 'await go; echo "$n"'
}

# program NAME BODY [PRELUDE]: makes ./NAME, a script that counts its runs. BODY has the count in
# $n, and may `await FILE`, which gives up when the test is over. PRELUDE runs before it is counted.
program() {
    cat >"$T/$1" <<END
#!/bin/sh
await() { until [ -e "$T/\$1" ] || [ ! -e "$T/runs" ]; do sleep 0.02; done; }
${3:-}
n=\$((\$(wc -l <"$T/runs") + 1))
echo \$\$ >>"$T/runs"
$2
END
    chmod 755 "$T/$1"
}

# cached ARGUMENTS...
cached() {
    timeout 60 ttlfs run --ttl 1h "$@"
}

# start OUTPUT ARGUMENTS...: ttlfs in the background, with no signal ignored. $! is its pid.
start() {
    in_background env --default-signal ttlfs "${@:2}" >"$1"
}

# assert_prints TEXT COMMAND...: it succeeds, and prints just that.
assert_prints() {
    run "${@:2}"
    assert_success
    assert_output "$1"
}

runs_are() {
    (($(wc -l <"$T/runs") == $1))
}

assert_runs() {
    assert_equal "$(wc -l <"$T/runs")" "$1"
}

# pid_of_run N
pid_of_run() {
    sed -n "$1p" "$T/runs"
}

entries() {
    entries_in "$M"
}

entries_in() {
    find "$1/" -type f -regextype posix-extended -regex '.*/[0-9a-f]{16}-[0-9a-f]{48}'
}

# The name of this user's home in a directory.
home_name() {
    if [[ -n ${TTLFS_PLAIN:-} ]]; then echo "ttlfs-plain-$EUID"; else echo "ttlfs-run-$EUID"; fi
}

staging() {
    if [[ -n ${TTLFS_PLAIN:-} ]]; then echo "$M/$(home_name)/tmp"; else echo "$M/.ttlfs/tmp"; fi
}

# assert_entry_ttl SECONDS: the one entry was given about that TTL a moment ago.
assert_entry_ttl() {
    local left
    left=$(ttlfs ls | cut -f2)
    ((left <= $1 && left > $1 - 30)) || fail "the entry has $left seconds left, not about $1"
}

assert_nothing_stored() {
    assert_equal "$(entries)" ""
}

# waiters_are N: that many processes are waiting for locks on the mount, or for a plain home's one.
waiters_are() {
    local device inode=''
    device=$(findmnt --noheadings --raw --output MAJ:MIN --target "$M" | tail -1) || return
    [[ -z ${TTLFS_PLAIN:-} ]] || inode="$(stat -c %i "$(staging)"/lock-* 2>/dev/null) " || return
    printf -v device ' %02x:%02x:%s' "${device%:*}" "${device#*:}" "$inode"
    (($(grep -c -- "->.*$device" /proc/locks) == $1))
}

# Nothing is being written or locked, and nothing has been left behind.
staging_is_empty() {
    [[ -z $(ls -A "$(staging)") ]]
}

# stored_is TEXT ARGUMENTS...
stored_is() {
    [[ $(cached --cached-only "${@:2}") == "$1" ]]
}

# crowd N COMMAND...: runs N at once, and fails if any does.
crowd() {
    seq "$1" | timeout 120 xargs -P "$1" -I '{}' "${@:2}"
}

# kill_daemon: leaves a dead mount.
kill_daemon() {
    local pid
    pid=$(counter pid) && kill -KILL "$pid" && wait_until has_exited "$pid"
}

# Lets other users run ttlfs, wherever it was built.
share_programs() {
    need_root
    install -D -t "$T/bin" "$BUILD/ttlfs" "$BUILD/mount.ttlfs"
    PATH=$T/bin:$PATH
}

# as_uid UID COMMAND...
as_uid() {
    timeout 60 setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"
}

# on_terminal COMMAND: a shell runs it on a terminal, at which our standard input is typed.
on_terminal() {
    SHELL=/bin/bash timeout 60 env --default-signal script -qefc "$1" /dev/null
}

# flood: writes over twice what a mount of size=1M holds, so that every older key that can go does.
flood() {
    put 100K "$M"/flood-{1..25}
}

# assert_runs_uncached COMMAND...: ./count's first run, with one line of warning.
assert_runs_uncached() {
    "$@" >out 2>err
    assert_value out 1
    assert_equal "$(grep -c '^ttlfs: .*not cached$' err) $(wc -l <err)" "1 1"
}
