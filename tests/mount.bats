#!/usr/bin/env bats
# Mounting and unmounting.

load helpers

mount_flags() {
    findmnt --noheadings --output OPTIONS --mountpoint "$M" | tr , '\n'
}

kill_daemon() {
    local -r pid=$(counter pid)
    kill -KILL "$pid"
    wait_until has_exited "$pid"
}

@test "mounting makes the directory, and the mount answers at once" {
    timeout 20 ttlfs mount a/b/mnt
    assert [ -f a/b/mnt/.ttlfs/stats ]
    assert_equal "$(findmnt --noheadings --output FSTYPE "$T/a/b/mnt")" fuse.ttlfs
}

@test "a mount is 256M, allkeys-lru and private by default" {
    mount_fs
    assert counter_is size_bytes $((256 << 20))
    assert counter_is policy allkeys-lru
    assert_equal "$(stat -c '%a %u %g' "$M")" "700 $EUID $(id -g)"
}

@test "a relative path with spaces and commas can be mounted and unmounted" {
    timeout 20 ttlfs mount "my cache, too/"
    assert [ -f "my cache, too/.ttlfs/stats" ]
    timeout 40 ttlfs umount "my cache, too/"
    assert is_gone "my cache, too/.ttlfs"
}

@test "sizes are taken as people type them" {
    local -A sizes=([64M]=67108864 [64m]=67108864 [64MB]=67108864 [64MiB]=67108864
        [1.5G]=1610612736 [64K]=65536 [1048576]=1048576)
    for size in "${!sizes[@]}"; do
        mount_fs "size=$size"
        assert_equal "$size $(counter size_bytes)" "$size ${sizes[$size]}"
        unmount_fs
    done
}

@test "a size may be a share of RAM" {
    mount_fs size=25%
    assert counter_is size_bytes $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) / 4))
}

@test "policies have short names" {
    for policy in allkeys-lru allkeys-lfu allkeys-random volatile-ttl; do
        mount_fs "policy=${policy#*-}"
        assert counter_is policy "$policy"
        unmount_fs
    done
}

@test "mode=, uid= and gid= set the root directory's" {
    mount_fs mode=755,uid=1234,gid=5678
    assert_equal "$(stat -c '%a %u %g' "$M")" "755 1234 5678"
}

@test "-o may be repeated, and the last value wins" {
    timeout 20 ttlfs mount -o size=1M,policy=lfu "$M" -o size=2M
    assert counter_is size_bytes $((2 << 20))
    assert counter_is policy allkeys-lfu
}

@test "a bad option is named in one line, and changes nothing" {
    for option in size= size=big size=63K size=-1M size=1X size=99999999999999999999G policy=fifo \
        ttl=0 ttl=soon ttl=5M ttl=6000w expiry=eager hz=0 hz=501 hz=1.5 overwrite=yes \
        evict_cap=101% evict_cap=half mode=999 uid=no-such-user gid=no-such-group colour=red \
        $'size=two\nlines'; do
        assert_refused "${option%%=*}" mount_fs "size=1M,$option"
        assert is_gone "$M"
    done
}

@test "a bad policy's message lists the good ones" {
    assert_refused volatile-ttl mount_fs policy=fifo
}

@test "a bad command line is refused in one line" {
    assert_refused --help ttlfs
    assert_refused frobnicate ttlfs frobnicate
    assert_refused --frobnicate ttlfs mount --frobnicate
    assert_refused -o ttlfs mount "$M" -o
    assert_refused DIR mount.ttlfs
    assert is_gone "$M"
}

@test "a file is no mount point" {
    echo precious >"$M"
    assert_refused "not a directory" mount_fs
    assert_value "$M" precious
}

@test "a missing /dev/fuse is explained in one line" {
    make_namespace
    inside sh -c 'mount -t tmpfs none /dev && mknod -m 666 /dev/null c 1 3'
    assert_refused "--device /dev/fuse" inside ttlfs mount "$M"
    assert is_gone "$M"
}

@test "the options that mount and fstab pass are accepted" {
    timeout 20 mount.ttlfs cache "$M" -n -o defaults,rw,noauto,nofail,user,_netdev,relatime,x-a.b=c
    assert_equal "$(findmnt --raw --noheadings --output SOURCE,FSTYPE "$M")" "cache fuse.ttlfs"
}

@test "a mount is nosuid and nodev, whatever is asked" {
    mount_fs suid,dev
    run mount_flags
    assert_line nosuid
    assert_line nodev
}

@test "ro and noexec take effect" {
    mount_fs ro,noexec
    assert_error EROFS touch "$M/key"
    run mount_flags
    assert_line noexec
}

@test "a live mount is not stacked on" {
    mount_fs
    echo hello >"$M/key"
    assert_refused "already mounted" mount_fs
    assert_value "$M/key" hello
}

@test "of many racing mounts, one wins" {
    local pids=() wins=0
    for _ in {1..8}; do
        in_background mount_fs
        pids+=("$!")
    done
    for pid in "${pids[@]}"; do
        if wait "$pid"; then wins=$((wins + 1)); fi
    done
    assert_equal "$wins" 1
    assert_equal "$(grep -cF " $M " /proc/mounts)" 1
}

@test "mounting clears a dead mount" {
    mount_fs
    kill_daemon
    mount_fs
    echo hello >"$M/key"
    assert_equal "$(grep -cF " $M " /proc/mounts)" 1
}

@test "umount clears a dead mount" {
    mount_fs
    kill_daemon
    unmount_fs
    refute is_mounted
}

@test "root's mount point goes with its mount, however that ends, if ttlfs made it" {
    need_root
    mount_fs
    unmount_fs
    assert_error ENOENT touch "$M/key"
    mount_fs
    kill_daemon
    mount_fs
    umount "$M"
    wait_until is_gone "$M"
    mount_fs
    kill_daemon
    unmount_fs
    assert is_gone "$M"
    mkdir "$M"
    mount_fs
    unmount_fs
    assert [ -d "$M" ]
}

@test "a mount point stays while another namespace has a mount on it" {
    make_namespace
    inside ttlfs mount "$M"
    inside touch "$M/key"
    mount_fs
    unmount_fs
    inside test -f "$M/key"
}

@test "the daemon's limit on cores is 1 byte, which stops a pipe as well as a file" {
    [[ $(ulimit -Hc) != 0 ]] || skip "needs a hard limit above 0"
    mount_fs
    assert grep -qE '^Max core file size +1 +1 ' "/proc/$(counter pid)/limits"
}

@test "the daemon does not keep its caller's lock" {
    timeout 20 flock lock ttlfs mount "$M"
    flock --nonblock lock true
}

@test "the daemon does not keep its caller's output open" {
    timeout 20 sh -c 'ttlfs mount 2>&1 | cat'
    assert is_mounted
}

@test "mounting works with the standard descriptors closed" {
    timeout 20 sh -c 'ttlfs mount <&- >&- 2>&-'
    echo hello >"$M/key"
    assert is_mounted
}

@test "umount returns once the daemon has gone" {
    mount_fs
    pid=$(counter pid)
    unmount_fs
    assert has_exited "$pid"
    refute is_mounted
}

@test "umount returns once a daemon in another pid namespace has gone" {
    mount_in_pid_namespace
    timeout 10 ttlfs umount "$M"
    refute is_mounted
}

@test "umount leaves a busy mount working" {
    mount_fs
    exec 7>"$M/key"
    assert_refused busy unmount_fs
    echo hello >&7
    assert_value "$M/key" hello
}

@test "umount refuses what is not a ttlfs mount" {
    mkdir "$M"
    assert_refused "not a ttlfs mount" unmount_fs
}

@test "fusermount3 -u ends the daemon" {
    mount_fs
    pid=$(counter pid)
    fusermount3 -u "$M"
    wait_until has_exited "$pid"
}

@test "the system's umount ends the daemon" {
    need_root
    mount_fs
    pid=$(counter pid)
    umount "$M"
    wait_until has_exited "$pid"
}

@test "-f stays in the foreground, and TERM, INT and HUP unmount cleanly" {
    for signal in TERM INT HUP; do
        in_background env --default-signal ttlfs mount -f "$M"
        wait_until test -e "$M/.ttlfs/stats"
        assert counter_is pid "$!"
        kill "-$signal" "$!"
        wait_until has_exited "$!"
        wait "$!"
        refute is_mounted
    done
}

@test "dir prints TTLFS_DIR, and mounts it only once" {
    assert_equal "$(timeout 20 ttlfs dir)" "$M"
    assert is_mounted
    echo hello >"$M/key"
    assert_equal "$(timeout 20 ttlfs dir)" "$M"
    assert_value "$M/key" hello
}

@test "the default mount is in a private directory in /tmp, whatever the environment" {
    make_namespace
    unset TTLFS_DIR
    assert_equal "$(TMPDIR=$T XDG_RUNTIME_DIR=$T inside ttlfs dir)" /tmp/ttlfs-0/mnt
    assert_equal "$(inside stat -c %a /tmp/ttlfs-0)" 700
    inside test -f /tmp/ttlfs-0/mnt/.ttlfs/stats
    inside ttlfs umount
    refute inside test -e /tmp/ttlfs-0/mnt/.ttlfs
}

@test "the default mount's parent must be private, the user's own, and no link" {
    make_namespace
    unset TTLFS_DIR
    mkdir -m 755 tmp/ttlfs-0
    assert_refused /tmp/ttlfs-0 inside ttlfs mount
    chmod 700 tmp/ttlfs-0
    chown nobody tmp/ttlfs-0
    assert_refused /tmp/ttlfs-0 inside ttlfs dir
    rmdir tmp/ttlfs-0
    mkdir -m 700 tmp/elsewhere
    ln -s elsewhere tmp/ttlfs-0
    assert_refused /tmp/ttlfs-0 inside ttlfs mount
    assert_names tmp/elsewhere
}

@test "--help lists the commands" {
    run -0 ttlfs --help
    for command in mount umount dir; do
        assert_line --regexp "^ +$command "
    done
}

@test "mount --help lists the options, and mounts nothing" {
    run -0 ttlfs mount --help
    for option in size policy ttl expiry hz overwrite evict_cap mode uid gid allow_other; do
        assert_line --regexp "^ +${option}[ =]"
    done
    assert is_gone "$M"
}

@test "both programs and the mount give the same version" {
    mount_fs
    run -0 ttlfs --version
    assert_output --regexp '^ttlfs [0-9]+\.[0-9]+'
    assert_output "ttlfs $(counter version)"
    assert_equal "$(mount.ttlfs --version)" "mount.$output"
}
