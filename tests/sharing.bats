#!/usr/bin/env bats
# What another user of an allow_other mount cannot do.
# shellcheck disable=SC2016 # the inner shells expand these

load helpers
load scripting

@test "a user who can write nowhere has no staging place to evict from" {
    need_root
    enter_fs allow_other,mode=755
    assert_error EACCES as_uid 65534 sh -c 'echo x >.ttlfs/tmp/x'
    mkdir -m 1777 drop
    as_uid 65534 sh -c 'exec 7>.ttlfs/tmp/x; echo x >&7; mv .ttlfs/tmp/x drop/x'
    assert_value drop/x x
}

@test "only its owner can give a directory a date" {
    need_root
    enter_fs allow_other
    mkdir -m 777 theirs
    run as_uid 65534 setfattr -n user.expires -v +0 theirs
    assert_output --partial "not permitted"
    as_uid 65534 sh -c 'mkdir mine && setfattr -n user.expires -v +0 mine'
    assert_equal "$(ls)" theirs
}

@test "changing a file clears its set-ID bits, and not being allowed to does not" {
    need_root
    enter_fs allow_other
    for change in 'echo x >>file' ': >file' 'truncate -s 5 file' 'fallocate -l 9 file'; do
        install -m 6777 /dev/null file
        as_uid 65534 sh -c "$change"
        assert_equal "$change: $(stat -c %a file)" "$change: 777"
    done
    install -m 6755 /dev/null file
    as_uid 65534 chown : file || true
    assert_equal "$(stat -c %a file)" 6755
}

@test "set and incr give a new key the group of a set-group-ID directory" {
    share_programs
    enter_fs allow_other
    install -d -g 50 -m 2777 team
    as_uid 65534 sh -c 'ttlfs set team/a x && ttlfs incr team/b'
    assert_equal "$(stat -c %g team/a team/b)" $'50\n50'
}
