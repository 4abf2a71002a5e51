#!/usr/bin/env bats
# A close does not wait for the daemon. All the same, nothing may overtake it.

load helpers
load persisting

@test "a plain umount just after many closes loses none of their keys" {
    need_root
    for _ in {1..30}; do
        mount_persistent
        call close-and-unmount "$M" 300
        mount_persistent
        assert counter_is keys 300
        unmount_fs
        rm "$T/db"
    done
}

@test "SIGTERM behind thousands of closes loses none of their keys" {
    need_root
    mount_persistent
    daemon=$(counter pid)
    call close-while-stopped "$M" 3000 "$daemon" "kill -TERM $daemon; kill -CONT $daemon"
    wait_until has_exited "$daemon"
    mount_persistent
    assert counter_is keys 3000
}

@test "a request comes after more closes than the kernel hands over at once" {
    need_root
    mount_fs
    daemon=$(counter pid)
    exec 7<"$M/.ttlfs/events"
    # By a descriptor, this takes one request, where a path would take several.
    in_background call close-while-stopped "$M" 9000 "$daemon" "exec dd bs=1M count=1 <&7" >"$T/log"
    reader=$!
    wait_until grep -q '^Name:.dd' "/proc/$reader/status"
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -CONT "$daemon"
    assert_exits 0 "$reader"
    assert_equal "$(grep -c ' set ' "$T/log")" 9000
}
