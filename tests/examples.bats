#!/usr/bin/env bats
# The scripts in examples/.

load helpers

@test "the demo shows a key expire and another be evicted, and leaves only the default mount" {
    TMPDIR=$T run -0 timeout 60 "$ROOT/examples/demo.sh"
    assert_line hello
    assert_line --regexp 'greeting: No such file'
    refute_line first
    assert_line third
    assert_line "evicted 1"
    assert_line --regexp 'ttlfs umount$'
    assert is_mounted
    assert_equal "$(grep -cF " $T/" /proc/mounts)" 1
}
