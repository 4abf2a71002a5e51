#!/usr/bin/env bats
# Many processes at once.

load helpers

CROWDED=size=256K,policy=random

assert_keys_expired_and_were_evicted() {
    assert [ $(($(counter expired_lazy) + $(counter expired_active))) -gt 0 ]
    assert [ "$(counter evicted)" -gt 0 ]
    assert [ "$(counter used_bytes)" -le "$(counter size_bytes)" ]
}

writes_never_fail() {
    mount_fs "$CROWDED,$1"
    timeout 120 race "$M" overwrite 3000
    assert_keys_expired_and_were_evicted
}

has_evicted() {
    (($(counter evicted) > 100))
}

@test "writing a key never fails in a race with the sampler and eviction" {
    writes_never_fail expiry=sample,hz=500
}

@test "writing a key never fails in a race with the timer and eviction" {
    writes_never_fail expiry=timer
}

@test "writing a key never fails in a race with lazy expiry and eviction" {
    writes_never_fail expiry=lazy,overwrite=keep
}

@test "writing a key never fails for callers from another pid namespace" {
    mount_in_pid_namespace "$CROWDED,expiry=timer"
    timeout 120 race "$M" overwrite 3000
    assert_keys_expired_and_were_evicted
    wait_until umount "$M"
}

@test "echo v > key never fails while other processes race on the same names" {
    mount_fs "$CROWDED,expiry=timer"
    in_background race "$M" overwrite 100000000
    racers=$!
    wait_until has_evicted
    # shellcheck disable=SC2016 # the inner shell expands these
    timeout 120 bash -ec 'for i in {1..1500}; do echo v >"$1/key-$((i % 4))"; done' - "$M"
    refute has_exited "$racers"
}

@test "readers racing write-then-rename always find a whole value" {
    mount_fs
    timeout 120 race "$M" replace 2000
}

@test "concurrent appends all land" {
    enter_fs
    # shellcheck disable=SC2016
    seq 400 | timeout 120 xargs -P8 -n50 sh -c 'for line; do echo "$line" >>log; done' -
    assert_equal "$(sort -n log)" "$(seq 400)"
}

@test "kill -9 under load hangs nothing, and the next mount works" {
    for _ in {1..3}; do
        mount_fs "$CROWDED"
        in_background race "$M" overwrite 100000000
        racers=$!
        wait_until has_evicted
        daemon=$(counter pid)
        kill -KILL "$daemon"
        wait_until has_exited "$daemon"
        wait_until has_exited "$racers"
    done
    mount_fs
    echo hello >"$M/key"
    assert_value "$M/key" hello
}

@test "a reader that follows a growing file sees exactly what was written" {
    enter_fs
    seq 30000 >"$T/expected"
    exec 7>log
    in_background tail -n +1 -s 0.001 -f log >"$T/first" 7>&-
    in_background tail -n +1 -s 0.001 -f log >"$T/second" 7>&-
    bash -c 'for ((n = 1; n <= 30000; n++)); do echo "$n"; done' >&7
    wait_until cmp -s "$T/expected" "$T/first"
    wait_until cmp -s "$T/expected" "$T/second"
}
