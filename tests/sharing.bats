#!/usr/bin/env bats
# What another user of an allow_other mount cannot do.
# shellcheck disable=SC2016 # the inner shells expand these

load helpers
load scripting

@test "a user who can write nowhere has no staging directory to evict from" {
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
    for name in user.expires user.EXPIRES; do
        run as_uid 65534 setfattr -n "$name" -v +0 theirs
        assert_output --partial "not permitted"
    done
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

@test "a write clears set-GID without group execute, unless a member of the group makes it" {
    need_root
    enter_fs allow_other
    install -m 2666 -g 50 /dev/null file
    setpriv --reuid=65534 --regid=65534 --groups=50 sh -c 'echo x >>file'
    assert_equal "$(stat -c %a file)" 2666
    as_uid 65534 sh -c 'echo x >>file'
    assert_equal "$(stat -c %a file)" 666
}

@test "a staged file that replaces a key takes the group of a set-group-ID directory" {
    need_root
    enter_fs allow_other
    install -d -g 50 -m 2777 team
    touch team/key
    as_uid 65534 sh -c 'exec 7>.ttlfs/tmp/x; mv -f .ttlfs/tmp/x team/key'
    assert_equal "$(stat -c %g team/key)" 50
}

@test "looking up many users' locks leaves few behind, and keeps those that are open" {
    need_root
    enter_fs
    exec 7>>.ttlfs/lock-7
    flock 7
    stat .ttlfs/lock-{1000..2000} >/dev/null
    assert [ "$(find .ttlfs -name 'lock-*' | wc -l)" -le 128 ]
    run -1 flock --nonblock .ttlfs/lock-7 true
}

@test "set and incr give a new key the group of a set-group-ID directory" {
    share_programs
    enter_fs allow_other
    install -d -g 50 -m 2777 team
    as_uid 65534 sh -c 'ttlfs set team/a x && ttlfs incr team/b'
    assert_equal "$(stat -c %g team/a team/b)" $'50\n50'
}

@test "another user cannot read, replace, expire or remove a private key, result or staged file" {
    share_programs
    enter_fs allow_other
    as_uid 4321 sh -c 'umask 077; echo secret >key; ttlfs run --ttl 1h -- echo secret </dev/null'
    entry=$(echo ttlfs-run-4321/*)
    in_background setpriv --reuid=4321 sh -c 'exec 7>.ttlfs/tmp/draft; touch ready; exec sleep 30'
    wait_until test -e ready

    for path in key "$entry" .ttlfs/tmp/draft; do
        for deed in 'cat "$1"' 'setfattr -n user.ttl -v 0 "$1"' 'ttlfs ttl "$1" 0' 'rm "$1"' \
            'ttlfs del "$1"' 'ln "$1" copy && cat copy'; do
            run ! as_uid 4322 sh -c "$deed" - "$path"
            refute_output --partial secret
        done
    done
    for path in key "$entry"; do
        run ! as_uid 4322 sh -c 'echo x >mine && mv -f mine "$1"' - "$path"
        run ! as_uid 4322 ttlfs set "$path" x
    done
    run as_uid 4322 ttlfs flush
    assert_equal "$(as_uid 4321 sh -c 'cat key; ls .ttlfs/tmp')" $'secret\ndraft'
    assert_equal "$(as_uid 4321 ttlfs run --ttl 1h --cached-only -- echo secret </dev/null)" secret
}

@test "another user cannot take the name of the home of a user's results" {
    share_programs
    enter_fs allow_other
    as_uid 4322 touch mine
    for deed in mkdir touch mkfifo 'ln -s mine' 'ln mine' 'mv mine'; do
        run ! as_uid 4322 sh -c "$deed ttlfs-run-4321"
    done
    assert_names . mine
    as_uid 4321 mkdir ttlfs-run-4321
    chmod -t .
    run ! as_uid 4322 call rename-exchange ttlfs-run-4321 mine
}

@test "another user's locks hold up only the keys that they could change" {
    share_programs
    enter_fs allow_other
    as_uid 4321 sh -c 'umask 0; mkdir -m 755 own; mkdir common'
    run ! as_uid 4322 call lock-all .ttlfs/lock-4321 true
    in_background setpriv --reuid=4322 call lock-all .ttlfs/lock 'touch ready; exec sleep 30'
    wait_until test -e ready

    as_uid 4321 sh -ec 'umask 022; for key in key own/key; do
        timeout 10 sh -ec "ttlfs incr $key; ttlfs set $key 5; ttlfs del --if-value 5 $key"; done'
    run -124 as_uid 4321 timeout 0.2 ttlfs incr common/key
}

@test "a counter that several users and root can change loses no step" {
    share_programs
    enter_fs allow_other
    mkdir -m 777 common
    install -d -o 4321 own
    as_uid 4321 ttlfs incr own/count 0
    count() { as_uid "$1" sh -c 'umask 0; for i in $(seq 60); do ttlfs incr "$1"; done' - "$2" >/dev/null; }
    pids=()
    for job in {4321,4322,0}:{count,common/count} {4321,0}:own/count; do
        in_background count "${job%:*}" "${job#*:}"
        pids+=("$!")
    done
    wait "${pids[@]}"
    assert_equal "$(cat count common/count own/count)" $'180\n180\n120'
}

@test "a caller in another user or pid namespace can set, count and run" {
    share_programs
    enter_fs allow_other
    as_uid 4321 ttlfs incr count
    as_uid 4321 unshare --map-root-user --pid --fork sh -ec \
        'ttlfs incr count; ttlfs set key v; ttlfs run --dir . --ttl 1m -- true </dev/null'
    assert_equal "$(cat count key)" $'2\nv'
}

@test "the owner of a sticky directory shares a lock with the owners of its keys" {
    share_programs
    enter_fs allow_other
    install -d -o 4322 -m 1777 drop
    as_uid 4321 ttlfs set drop/key v
    in_background call lock-all .ttlfs/lock 'touch ready; exec sleep 30'
    wait_until test -e ready
    for user in 4321 4322; do
        run -124 as_uid "$user" timeout 0.2 ttlfs del drop/key
    done
}
