#!/usr/bin/env bats
# The daemon as a helper of mount(8).

load helpers

# Makes a namespace in which mount finds the daemon under test.
make_helper() {
    make_namespace
    mkdir -p upper work "$M"
    cp bin/mount.ttlfs upper
    inside mount -t overlay none /sbin -o "lowerdir=/sbin,upperdir=$T/upper,workdir=$T/work" ||
        skip "needs overlayfs"
}

helper() {
    timeout 20 mount.ttlfs none "$M" "$@"
}

has_flag() {
    grep -q " $M fuse.ttlfs [^ ]*\b$1\b" /proc/mounts
}

@test "a failure is mount's 32 when there is a source, and otherwise 125" {
    run -32 helper -o size=big
    run -32 helper -x
    run -125 mount.ttlfs "$M" -o size=big
    mount_fs
    run -32 helper
    assert_refused "already mounted" mount_fs
    assert_refused size ttlfs config size=big
}

@test "-s passes over unknown options, wherever it stands, but not over bad values" {
    run -32 helper -s -o size=big
    helper -o colour=red,size=1M -s
    assert counter_is size_bytes $((1 << 20))
}

@test "mount can pass a subtype, under POSIXLY_CORRECT too" {
    make_helper
    inside env POSIXLY_CORRECT=1 mount -t ttlfs.cache -o size=1M none "$M"
    assert_equal "$(inside cat "$M/.ttlfs/size")" $((1 << 20))
}

@test "mount --fake checks the options and mounts nothing" {
    make_helper
    inside mount --fake -t ttlfs none "$M"
    refute inside test -e "$M/.ttlfs"
    run -32 inside mount --fake -t ttlfs none "$M" -o size=big
}

@test "-f with a source still means the foreground for other callers" {
    in_background mount.ttlfs none "$M" -f
    wait_until test -e "$M/.ttlfs/stats"
    assert counter_is pid "$!"
    unmount_fs
}

@test "-N mounts in that namespace" {
    make_namespace
    helper -N "/proc/${namespace_pid:?}/ns/mnt"
    inside test -e "$M/.ttlfs/stats"
    refute is_mounted
    run -32 helper -N /dev/null
    assert_output --partial "namespace /dev/null"
}

@test "nosymfollow takes effect, and leaves the other flags" {
    need_root
    helper -o nosymfollow,noexec
    ttlfs set "$M/key" v
    ln -s key "$M/link"
    run -1 cat "$M/link"
    assert_output --partial "Too many levels"
    assert has_flag noexec
}

@test "a value in quotes may have commas" {
    helper --check -o 'context="system_u:object_r:tmp_t:s0:c1,c2",size=1M'
    helper -o "x-note=\"a,b\",persist=\"$T/a,b\",size=1M"
    assert counter_is persist_file "$T/a,b"
    assert counter_is size_bytes $((1 << 20))
}

@test "the last of atime and noatime wins" {
    helper -o noatime,atime
    refute has_flag noatime
    unmount_fs
    helper -o atime,noatime
    assert has_flag noatime
}
