# shellcheck shell=bash
# What the suites of persist= share. The database is $T/db unless DB says otherwise.

mount_persistent() {
    mount_fs "persist=${DB:-$T/db}${1:+,$1}"
}

# remount [OPTIONS]
remount() {
    unmount_fs && mount_persistent "$@"
}

kill_daemon() {
    local pid
    pid=$(counter pid) || return
    cd "$T" && kill -KILL "$pid" && wait_until has_exited "$pid"
}

# crash_and_remount [OPTIONS]
crash_and_remount() {
    kill_daemon && mount_persistent "$@"
}

# survive_kills MOUNT CHECK ROUNDS: kills the daemon under load, mounts again, and has `crash` check it.
survive_kills() {
    local -i kept=0 round pid
    "$1"
    RANDOM=1
    for ((round = 1; round <= $3; round++)); do
        pid=$(counter pid)
        rm -f said
        in_background crash work "$M" record "$round" >said
        wait_until test -s said
        let_pass $((RANDOM % (round % 4 ? 150 : 800)))
        kill -KILL "$pid"
        assert_exits 0 "$!"
        stop_background
        "$1"
        kept+=$(crash "$2" "$M" record)
    done
    unmount_fs
    echo "# $kept steps were kept" >&3
    ((kept > 5 * $3))
}

# make_small_disk SIZE: mounts one on $T/disk.
make_small_disk() {
    need_root
    mkdir "$T/disk"
    mount -t tmpfs -o "size=$1" none "$T/disk"
    other_mounts+=("$T/disk")
}

fill_disk() {
    run dd if=/dev/zero of="$T/disk/ballast" bs=4k oflag=append conv=notrunc
}

is_saved() {
    counter_is persist_lag_ms 0
}

# describe_tree DIR: all that a restart must keep. It reads nothing in a way that counts as a change.
describe_tree() (
    cd "$1" || exit
    find . -printf '%p|%i|%y|%m|%n|%U|%G|%s|%T@|%C@|%l\n' | sort
    find . \( -type f -o -type d \) -print0 | sort -z | xargs -0 getfattr -d -e hex
    find . -type f -size -100M -print0 | sort -z | xargs -0r cksum
)

# is_on_disk TEXT: it is in the database or a file beside it.
is_on_disk() {
    grep -qaF "$1" "${DB:-$T/db}"*
}

is_wiped() {
    ! is_on_disk "$1"
}

# assert_file_refused TEXT [OPTIONS]: the mount fails, names the file, and changes nothing.
assert_file_refused() {
    local before
    before=$(stat -c '%n %a' "$T"/db* && cksum "$T"/db*)
    assert_refused "$1" mount_persistent "${2:-}"
    assert_output --partial "$T/db"
    assert_equal "$(stat -c '%n %a' "$T"/db* && cksum "$T"/db*)" "$before"
    refute is_mounted
}
