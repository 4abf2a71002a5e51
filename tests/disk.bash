# shellcheck shell=bash
# What the suites of disk= share. The directory is $T/disk unless DISK says otherwise.

# mount_on_disk [OPTIONS]
mount_on_disk() {
    mount_fs "disk=${DISK:-$T/disk}${1:+,$1}"
}

# remount_on_disk [OPTIONS]
remount_on_disk() {
    unmount_fs && mount_on_disk "$@"
}

# value_files [TEST...]: the files in which values lie, or those that pass these tests of find's.
value_files() {
    find "${DISK:-$T/disk}" -path '*/values-*' -type f "$@"
}

# has_value_files COUNT
has_value_files() {
    (($(value_files | wc -l) == $1))
}

# file_of KEY: its file. No other value may have its size.
file_of() {
    sync "$M" && value_files -size "$(stat -c %s "$1")c" | grep .
}

# put_random SIZE NAME...: writes the same random bytes to each name in the mount and in $T.
put_random() {
    local name
    for name in "${@:2}"; do
        head -c "$1" /dev/urandom >"$T/$name" && cat "$T/$name" >"$M/$name" || return
    done
}

# assert_same NAME...: each is in the mount as it is in $T.
assert_same() {
    local name
    for name in "$@"; do
        cmp "$T/$name" "$M/$name" || return
    done
}
