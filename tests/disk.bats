#!/usr/bin/env bats
# disk=: values in files, the two limits, and the directory itself.

load helpers
load persisting
load disk
load watching

@test "a file larger than memory= is kept, and takes none of it" {
    mount_on_disk size=100M,memory=1M
    put_random 40M large
    assert_same large
    (($(counter used_bytes) > 40 << 20 && $(counter memory_used_bytes) < 4096))
    remount_on_disk size=100M,memory=1M
    assert_same large
}

@test "a restart keeps everything, whether a value is in the index or in a file" {
    mount_on_disk
    mkdir "$M/dir"
    for size in 0 1 1024 1025 4096 70000 3000000; do
        head -c "$size" /dev/urandom >"$M/dir/$size"
    done
    ln "$M/dir/70000" "$M/link"
    ln -s "$(printf %3000s x | tr ' ' /)" "$M/symlink"
    setfattr -n user.note -v text "$M/dir/4096"
    truncate -s 50 "$M/hole"
    truncate -s 2000 "$M/dir/3000000"
    fallocate -n -l 1M "$M/dir/0"
    before=$(describe_tree "$M") used=$(counter used_bytes)
    remount_on_disk
    assert_equal "$(describe_tree "$M")" "$before"
    assert_equal "$(counter used_bytes)" "$used"
    has_value_files 6
}

@test "holes take no room, and are still holes after a restart" {
    mount_on_disk size=1M
    truncate -s 1G "$M/sparse"
    echo middle | dd of="$M/sparse" bs=1M seek=500 conv=notrunc status=none
    remount_on_disk size=1M
    assert_equal "$(stat -c '%s %b' "$M/sparse")" "$((1 << 30)) 8"
    assert_equal "$(dd if="$M/sparse" bs=1M skip=499 count=3 status=none | tr -d '\0')" middle
    fallocate -p -o 500M -l 4K "$M/sparse"
    assert_equal "$(stat -c %b "$M/sparse")" 0
}

@test "at size= the policy evicts, and the directory follows" {
    mount_on_disk size=4M
    put 1M "$M"/{1..20}
    assert_names "$M" 18 19 20
    wait_until sync "$M"
    wait_until has_value_files 3
}

@test "at memory= the policy evicts, though size= is far off" {
    mount_on_disk size=1G,memory=64K
    put 1M "$M/old"
    put 1000 "$M"/{1..100}
    is_gone "$M/old"
    is_gone "$M/1"
    [[ -e $M/100 ]]
    (($(counter memory_used_bytes) <= 65536 && $(counter memory_used_bytes) > 60000))
}

@test "at memory= a policy that never evicts refuses" {
    mount_on_disk memory=64K,policy=noeviction
    assert_error ENOSPC put 1000 "$M"/{1..100}
    assert_equal "$(counter evicted)" 0
    rm "$M"/{1..5}
    put 1M "$M/large"
}

@test "empty directories cannot take all of memory=" {
    mount_on_disk size=1G,memory=64K
    mkdir "$M"/{1..400}
    put 1000 "$M"/key-{1..30}
    assert_equal "$(counter keys)" 30
}

@test "memory= evicts from the budget with the most keys, and spares one of a few large files" {
    mount_on_disk size=100M,memory=128K
    mkdir "$M"/{few,many}
    setfattr -n user.size -v 40M "$M"/{few,many}
    put 5M "$M"/few/{1..3}
    put 1000 "$M"/many/{1..150}
    assert_names "$M/few" 1 2 3
    is_gone "$M/many/1"
    (($(counter memory_used_bytes) <= 128 << 10))
}

@test "a file larger than memory= can be renamed into a budget, and counts against it" {
    mount_on_disk size=100M,memory=64K
    mkdir "$M/budget"
    setfattr -n user.size -v 10M "$M/budget"
    put 4M "$M"/{1..4}
    mv "$M"/{1..3} "$M/budget"
    assert_names "$M/budget" 2 3
    assert_names "$M" 4 budget
}

@test "df, stats and top show both limits" {
    mount_on_disk size=1G,memory=1M
    put 10M "$M/key"
    assert_equal "$(stat -fc %b "$M")" $((1 << 18))
    (($(stat -fc %d "$M") < (1 << 20) / 200))
    run ttlfs stats
    assert_line --regexp '^Disk +104[0-9]{5} of 1073741824 '
    assert_line --regexp '^Memory +[0-9]{3,4} of 1048576 '
    assert_equal "$(ttlfs stats --json | jq .memory_bytes)" 1048576
    ttlfs stats --prometheus | grep -q '^ttlfs_disk_lost_total{.*} 0$'

    in_terminal ttlfs top
    wait_until screen_has '^ Disk .* 10M of 1.0G'
    wait_until screen_has '^ Memory .* of 1.0M'
}

@test "a lower limit at the next mount evicts, and says which it was" {
    mount_on_disk
    put 1000 "$M"/small-{1..100}
    put 1M "$M"/large-{1..4}
    unmount_fs
    run mount_on_disk memory=64K
    assert_output --regexp 'is larger than memory=, so [0-9]+ of its keys were evicted'
    (($(counter memory_used_bytes) <= 65536))
    unmount_fs
    run mount_on_disk size=3M
    assert_output --partial 'is larger than size='
    unmount_fs
    has_value_files 2
}

@test "leaving size= out does not cost a large cache its keys" {
    mount_on_disk size=1G
    fallocate -l 300M "$M/large"
    unmount_fs
    assert_refused "give size=" mount_on_disk
    has_value_files 1
}

@test "a value that is removed, replaced or dead leaves the directory" {
    mount_on_disk
    put 100K "$M"/{removed,replaced,dead}
    sync "$M"
    has_value_files 3
    rm "$M/removed"
    echo small >"$M/replaced"
    set_ttl 1ms "$M/dead"
    wait_until has_value_files 0
}

@test "an unlinked file is whole until it is closed" {
    mount_on_disk
    put_random 1M key
    sync "$M"
    exec 7<"$M/key"
    rm "$M/key"
    sync "$M"
    cmp key - <&7
    exec 7<&-
    wait_until has_value_files 0
}

@test "a file that is shortened and extended again has zeros there" {
    mount_on_disk
    put_random 100K key
    sync "$M"
    truncate -s 5000 key "$M/key"
    truncate -s 100K key "$M/key"
    remount_on_disk
    assert_same key
}

@test "the daemon's descriptors do not grow with the keys" {
    mount_on_disk
    put 2K "$M"/{1..300}
    sync "$M"
    cat "$M"/* >/dev/null
    (($(find "/proc/$(counter pid)/fd" -mindepth 1 | wc -l) < 100))
}

@test "a value whose file is missing or short is a miss, and can be written again" {
    mount_on_disk
    put_random 10000 missing
    put_random 20000 short
    put_random 30000 whole
    rm "$(file_of "$M/missing")"
    truncate -s 19999 "$(file_of "$M/short")"
    assert_error ENOENT cat "$M/missing"
    echo new >>"$M/short"
    assert_value "$M/short" new
    assert_same whole
    assert_names "$M" short whole
    assert_equal "$(counter disk_lost)" 2
}

@test "the same holds for damage between mounts" {
    mount_on_disk
    put_random 10000 missing
    put_random 20000 short
    missing=$(file_of "$M/missing") short=$(file_of "$M/short")
    unmount_fs
    rm "$missing"
    truncate -s 100 "$short"
    run mount_on_disk
    assert_success
    assert_output --partial "1 of the keys"
    is_gone "$M/missing"
    assert_error ENOENT cat "$M/short"
    assert_names "$M"
}

@test "a unit goes whole with a file that is missing, at a mount or at an open" {
    mount_on_disk
    setfattr -n user.unit -v 1 "$M"
    mkdir "$M"/{early,late,whole}
    put 5000 "$M"/{early,late,whole}/other
    put_random 10000 first
    put_random 20000 second
    mv "$M/first" "$M/early"
    mv "$M/second" "$M/late"
    first=$(file_of "$M/early/first") second=$(file_of "$M/late/second")
    unmount_fs
    rm "$first"
    run mount_on_disk
    assert_success
    assert_output --regexp '^[^:]*: 2 of the keys in [^ ]* were dropped, because files are missing$'
    assert_names "$M" late whole

    rm "$second"
    assert_error ENOENT cat "$M/late/second"
    assert_error ENOENT cat "$M/late/other"
    assert_names "$M" whole
}

@test "a file that is cut short under a handle gives it an error, and no zeros" {
    mount_on_disk
    put_random 1M key
    file=$(file_of "$M/key")
    exec 7<"$M/key"
    truncate -s 1000 "$file"
    run cmp key - <&7
    assert_output --partial "Input/output error"
    wait_until is_gone "$M/key"
}

@test "strays with names like ours are swept, and nothing else" {
    mount_on_disk
    put_random 10000 key
    file=$(file_of "$M/key")
    unmount_fs
    mkdir -p disk/values-00
    strays=(disk/values-00/0000000000000001 "${file%/*}/ffffffffffffffff")
    others=(disk/notes disk/values-00/notes "$file.copy")
    touch "${strays[@]}" "${others[@]}"
    mount_on_disk
    wait_until is_gone "${strays[0]}"
    is_gone "${strays[1]}"
    stat "${others[@]}" >/dev/null
    assert_same key
}

@test "the directory is made with its parents, and is private" {
    DISK=$T/a/b/disk
    mount_on_disk
    assert_equal "$(stat -c %a "$DISK")" 700
    unmount_fs
    DISK=$T/empty
    mkdir -m 755 "$DISK"
    mount_on_disk
    assert_equal "$(stat -c %a "$DISK")" 700
}

@test "no umask closes the directory to its own user" {
    mount_on_disk
    unmount_fs
    (umask 377 && mount_on_disk)
    put 10000 "$M/key"
    file=$(file_of "$M/key")
    assert_equal "$(stat -c %a "${file%/*}" "$file")" $'700\n600'
}

@test "a directory that is not ours is refused, and left as it was" {
    mkdir -m 755 disk
    touch disk/notes
    assert_refused "$T/disk: it has files that are not ttlfs's" mount_on_disk
    assert_names disk notes
    echo "an index of something else" >disk/index.db
    assert_refused "it is not a ttlfs database" mount_on_disk
    assert_equal "$(stat -c %a disk)" 755
    assert_refused "Not a directory" mount_fs "disk=$T/disk/notes"
}

@test "nothing is swept from where a link in the directory leads" {
    mkdir disk elsewhere
    touch elsewhere/0123456789abcdef
    ln -s ../elsewhere disk/values-00
    assert_refused "$T/disk: it has files that are not ttlfs's" mount_on_disk
    assert_names elsewhere 0123456789abcdef
    assert_names disk values-00
}

@test "the directory and the mount must lie apart" {
    assert_refused "it is inside the mount" mount_fs "disk=$M/disk"
    assert_refused "it is inside the mount" mount_fs "disk=$M"
    assert_refused "the mount is inside it" mount_fs "disk=$T"
    is_gone "$M"
}

@test "options that do not go with disk= are refused" {
    assert_refused "leave persist= out" mount_on_disk "persist=$T/db"
    assert_refused "memory= needs disk=" ttlfs mount "$M" -o memory=1G
    assert_refused "bad option 'memory=1K'" mount_on_disk memory=1K
    is_gone disk
}

@test "a directory that is in use is refused" {
    mount_on_disk
    put_random 10000 key
    assert_refused "in use by another mount" ttlfs mount "$T/other" -o "disk=$T/disk"
    assert_same key
}

@test "persist= and disk= do not take each other's databases" {
    mount_on_disk
    put 10000 "$M/key"
    unmount_fs
    assert_refused "mount it as it was made" mount_fs "persist=$T/disk/index.db"
    mount_persistent
    put 10000 "$M/key"
    unmount_fs
    cp db disk/index.db
    assert_refused "mount it as it was made" mount_on_disk
    has_value_files 1
}

@test "a mount on demand comes back with its directory" {
    ttlfs mount -o disk=disk,size=10M,memory=1M
    put_random 10000 key
    unmount_fs
    (cd / && ttlfs dir)
    assert_same key
    assert_equal "$(counter memory_bytes)" 1048576

    TTLFS_OPTIONS=disk=$T/disk run ttlfs dir
    assert_output "$M"
    TTLFS_OPTIONS=disk=$T/other run ttlfs dir
    assert_output --partial "TTLFS_OPTIONS asks for disk=$T/other"
}

@test "a file larger than the disk allows is refused at once" {
    (ulimit -f 1000 && mount_on_disk)
    run truncate -s 2M "$M/key"
    assert_output --partial "File too large"
    sync "$M"
}

@test "a directory of format 2 opens whole" {
    cp -r "$ROOT/tests/fixtures/version-2-disk" "$T/disk"
    mount_on_disk uid=0,gid=0
    run -0 diff <(describe_tree "$M") "$ROOT/tests/fixtures/version-2-disk.txt"
    assert_equal "$(attribute cost "$M/large") $(counter disk_lost)" "90.5 0"
}
