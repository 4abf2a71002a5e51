#!/usr/bin/env bats
# Mounts made without root, and who may use a mount.

load helpers

# Root gets a namespace with a /dev/fuse that all may open, and an empty fuse.conf.
prepare() {
    mkdir -m 777 home
    M=$T/home/mnt
    ((EUID == 0)) || return 0
    make_namespace
    mkdir dev
    touch fuse.conf
    inside mount -t tmpfs none "$T/dev"
    inside cp -a /dev/fuse "$T/dev/fuse"
    inside chmod 666 "$T/dev/fuse"
    inside mount --bind "$T/dev/fuse" /dev/fuse
    inside mount --bind "$T/fuse.conf" /etc/fuse.conf
}

as_user() {
    if ((EUID == 0)); then
        inside setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
    else
        timeout 40 "$@"
    fi
}

as_stranger() {
    inside setpriv --reuid=4321 --regid=4321 --clear-groups "$@"
}

@test "a user can mount, see a key expire, and unmount" {
    prepare
    as_user ttlfs mount "$M"
    as_user tee "$M/key" <<<hello
    assert_equal "$(as_user cat "$M/key")" hello
    as_user setfattr -n user.ttl -v 10ms "$M/key"
    let_pass 10
    assert_error ENOENT as_user cat "$M/key"
    as_user ttlfs umount "$M"
    assert_error ENOENT as_user cat "$M/.ttlfs/stats"
}

@test "a user's mount is the user's own, nosuid and nodev" {
    prepare
    as_user ttlfs mount "$M"
    assert_equal "$(as_user stat -c '%a %u' "$M")" "700 $(as_user id -u)"
    run -0 as_user grep -F " $M " /proc/mounts
    assert_output --regexp ' fuse.ttlfs .*nosuid,nodev'
}

@test "a user can mount over a dead mount" {
    prepare
    as_user ttlfs mount "$M"
    pid=$(as_user sed -n 's/^pid //p' "$M/.ttlfs/stats")
    kill -KILL "$pid"
    wait_until has_exited "$pid"
    as_user ttlfs mount "$M"
    as_user touch "$M/key"
    assert_equal "$(as_user grep -cF " $M " /proc/mounts)" 1
}

@test "modes bind the mount's owner too" {
    prepare
    as_user ttlfs mount "$M"
    as_user touch "$M/key"
    as_user chmod 000 "$M/key"
    assert_error EACCES as_user cat "$M/key"
    assert_error EACCES as_user setfattr -n user.ttl -v 0 "$M/key"
}

@test "a directory that the user cannot write is refused in one line" {
    prepare
    mkdir -m 555 "$M"
    assert_refused "$M" as_user ttlfs mount "$M"
}

@test "a /dev/fuse that the user cannot open is explained in one line" {
    need_root
    prepare
    inside chmod 600 "$T/dev/fuse"
    assert_refused "chmod 666 /dev/fuse" as_user ttlfs mount "$M"
    assert is_gone "$M"
}

@test "a mount is private, whatever its modes" {
    need_root
    prepare
    as_user ttlfs mount "$M" -o mode=777
    as_user touch "$M/key"
    assert_error EACCES as_stranger cat "$M/key"
    assert_error EACCES as_stranger ls "$M"
}

@test "allow_other without user_allow_other is explained in one line" {
    need_root
    prepare
    assert_refused user_allow_other as_user ttlfs mount "$M" -o allow_other
    assert_output --partial /etc/fuse.conf
    assert is_gone "$M"
}

@test "allow_other shares the mount as /tmp is shared" {
    need_root
    prepare
    echo user_allow_other >fuse.conf
    as_user ttlfs mount "$M" -o allow_other
    assert_equal "$(as_stranger stat -c %a "$M")" 1777
    as_stranger tee "$M/theirs" <<<hello
    assert_equal "$(as_user stat -c %u "$M/theirs")" 4321
    assert_equal "$(as_user cat "$M/theirs")" hello
}

@test "under allow_other, modes keep others from reading, removing or expiring a key" {
    need_root
    prepare
    inside ttlfs mount "$M" -o allow_other
    as_user install -m 600 /dev/null "$M/key"
    assert_error EACCES as_stranger cat "$M/key"
    assert_error EACCES as_stranger setfattr -n user.ttl -v 0 "$M/key"
    run -1 as_stranger rm -f "$M/key"
    run -1 as_stranger setfattr -n user.ttl -v 1 "$M"
    as_user test -f "$M/key"
}

@test "a mount point that ttlfs made takes no files after an unmount, a crash or a failure" {
    prepare
    as_user ttlfs mount "$M"
    as_user ttlfs umount "$M"
    assert_error EACCES as_user touch "$M/key"

    TTLFS_DIR=$M as_user ttlfs dir
    pid=$(as_user sed -n 's/^pid //p' "$M/.ttlfs/stats")
    kill -KILL "$pid"
    wait_until has_exited "$pid"
    as_user fusermount3 -u "$M"
    assert_error EACCES as_user touch "$M/key"

    run -125 as_user ttlfs mount "$M" -o context=nonsense
    assert_error EACCES as_user touch "$M/key"
    as_user rmdir "$M"
}

@test "a mount point that a killed daemon left writable is closed by the next" {
    prepare
    as_user ttlfs mount "$M"
    as_user ttlfs umount "$M"
    chmod u+w "$M"
    as_user ttlfs mount "$M"
    as_user ttlfs umount "$M"
    assert_error EACCES as_user touch "$M/key"
}

@test "a directory below a closed mount point brings that mount back" {
    prepare
    as_user ttlfs mount "$M"
    as_user ttlfs umount "$M"
    TTLFS_DIR=$M/below as_user ttlfs dir
    as_user test -d "$M/.ttlfs" -a -d "$M/below"
}

@test "a mount point of the user's own making keeps its mode" {
    prepare
    as_user mkdir -m 700 "$M"
    as_user ttlfs mount "$M"
    as_user ttlfs umount "$M"
    assert_equal "$(stat -c %a "$M")" 700
}

@test "where no limit stops a core, the daemon is not dumpable" {
    need_root
    prepare
    touch pattern
    inside mount --bind "$T/pattern" /proc/sys/kernel/core_pattern
    # The files in /proc of a process that is not dumpable are root's.
    for each in "core 0 nobody" "|/bin/true 1 nobody" "|/bin/true 0 root" "@/run/cores 1 root"; do
        read -r pattern limit owner <<<"$each"
        echo "$pattern" >pattern
        as_user prlimit --core="$limit" ttlfs mount "$M"
        pid=$(as_user sed -n 's/^pid //p' "$M/.ttlfs/stats")
        assert_equal "$pattern $limit $(stat -c %U "/proc/$pid/mem")" "$pattern $limit $owner"
        : <"/proc/$pid/mem"
        as_user ttlfs umount "$M"
    done
}
