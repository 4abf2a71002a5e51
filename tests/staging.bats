#!/usr/bin/env bats
# The staging place, .ttlfs/tmp.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# stage: descriptor 7 writes the file $STAGED.
stage() {
    STAGED=$M/.ttlfs/tmp/file
    exec 7>"$STAGED"
    echo new >&7
}

@test "a staged file is renamed into position" {
    prepare
    echo old >"$M/key"
    stage
    assert_names "$M" key
    mv "$STAGED" "$M/key"
    exec 7>&-
    assert_value "$M/key" new
    assert staging_is_empty
}

@test "a staged file is removed at its last close, and not before" {
    prepare
    stage
    exec 8<"$STAGED" 7>&-
    assert_value "$STAGED" new
    exec 8<&-
    wait_until is_gone "$STAGED"
}

@test "a staged file takes the TTL of where it lands, and keeps one of its own" {
    prepare ttl=5m
    stage
    assert_no_ttl "$STAGED"
    mv "$STAGED" "$M/inherits"
    stage
    set_ttl 1h "$STAGED"
    mv "$STAGED" "$M/own"
    exec 7>&-
    assert_ttl "$M/inherits" 300
    assert_ttl "$M/own" 3600
}

@test "a staged file is neither evicted nor flushed" {
    prepare size=1M
    stage
    put 200K "$M"/{1..10}
    ttlfs flush
    assert_value "$STAGED" new
}

@test "nothing that no close would remove can be put in the staging place" {
    prepare
    touch "$M/key"
    run ! mkdir "$M/.ttlfs/tmp/dir"
    run ! mkfifo "$M/.ttlfs/tmp/fifo"
    run ! ln -s key "$M/.ttlfs/tmp/link"
    run ! ln "$M/key" "$M/.ttlfs/tmp/hard"
    run ! call mknod "$M/.ttlfs/tmp/node"
    run ! call rename-noreplace "$M/key" "$M/.ttlfs/tmp/moved"
    assert staging_is_empty
}

@test "the staging place cannot be removed or renamed" {
    prepare
    run ! rmdir "$M/.ttlfs/tmp"
    run ! call rename-noreplace "$M/.ttlfs/tmp" "$M/mine"
    assert [ -d "$M/.ttlfs/tmp" ]
}

@test "each user has a staging place of their own" {
    need_root
    prepare allow_other
    stage
    assert_prints "" as_uid 4321 ls -A "$M/.ttlfs/tmp"
    assert_error ENOENT as_uid 4321 cat "$STAGED"
    as_uid 4321 sh -c 'exec >"$1"; echo theirs; mv "$1" "$2"' - "$STAGED" "$M/key"
    assert_value "$M/key" theirs
    assert_value "$STAGED" new
    assert_names "$M" key
}
