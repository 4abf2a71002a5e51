#!/usr/bin/env bats
# ttlfs run: what is particular to a plain directory.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# entries_are N
entries_are() {
    (($(entries | wc -l) == $1))
}

@test "--plain makes the directory, mounts nothing, and keeps everything private" {
    prepare_without_mount
    umask 0
    assert_prints 1 cached --plain ./count
    assert_prints 1 cached --plain ./count
    refute is_mounted
    assert_equal "$(find "$M" -perm /077)" ""
    assert_equal "$(ttlfs ls | cut -f5)" ./count
    ttlfs flush
    assert_prints "" ttlfs ls "$M"
}

@test "a mount does not hide a plain home, and the refusal names it" {
    prepare_without_mount
    cached --plain ./count
    assert_refused "remove $M/ttlfs-plain-$EUID" ttlfs dir
}

@test "--plain works in a mount point that is sealed, and leaves it so" {
    share_programs
    prepare_without_mount
    install -d -m 1500 -o 4321 "$M"
    for _ in miss hit; do
        assert_prints 1 as_uid 4321 ttlfs run --ttl 1h --plain ./count
    done
    assert_prints 1500 stat -c %a "$M"
}

@test "a copy of the directory serves its entries" {
    prepare_plain
    cached ./count
    cp -r "$M" copy
    assert_prints 1 cached --dir copy ./count
}

@test "flush removes nothing but entries" {
    prepare_plain
    cached ./count
    touch "$M/mine" "$M/$(home_name)/notes"
    ttlfs flush
    assert_nothing_stored
    assert [ -e "$M/mine" ]
    assert [ -e "$M/$(home_name)/notes" ]
}

@test "a home that is a link, or is open to others, is not used" {
    prepare_plain
    mkdir -m 700 real
    for make in 'mkdir -m 777' "ln -s $T/real"; do
        : >runs
        $make "$M/$(home_name)"
        assert_runs_uncached cached ./count
        assert_names "$M/$(home_name)/"
        rm -r "${M:?}/$(home_name)"
    done
}

@test "users of one directory never share or see a result" {
    share_programs
    prepare_plain
    chmod 1777 "$M"
    for _ in miss hit; do
        assert_prints 1 as_uid 4321 ttlfs run --ttl 1h ./count
        assert_prints 2 as_uid 4322 ttlfs run --ttl 1h ./count
    done
    assert_error EACCES as_uid 4322 ls "$M/ttlfs-plain-4321"
}

@test "later calls sweep dead entries out, though they are hits" {
    prepare_plain
    cached ./count
    ttlfs run --ttl 1ms true
    hit_and_count() {
        cached ./count && entries_are 1
    }
    wait_until hit_and_count
    assert_runs 1
}

@test "past the size the least recently used go, and ls is no use" {
    prepare_plain size=64K
    for i in {1..16}; do
        cached ./count "$i"
    done
    assert entries_are 16
    cached ./count 1
    ttlfs ls
    cached ./count 17
    assert [ "$(entries | wc -l)" -le 16 ]
    assert stored_is 1 ./count 1
    assert stored_is 17 ./count 17
    refute stored_is 2 ./count 2
}

@test "a large home is swept in the background" {
    prepare_plain size=2048K
    cached ./count
    seq 520 | timeout 120 xargs -P 2 -n 1 ttlfs run --ttl 1h true
    has_made_room() {
        (($(entries | wc -l) < 500))
    }
    wait_until has_made_room
    run -1 cached --cached-only ./count
    cached --cached-only true 520
}

@test "output too large for the size reaches the caller whole, and evicts nothing" {
    prepare_plain size=256K
    cached ./count
    cached seq 100000 2>err | cmp - <(seq 100000)
    assert_prints 1 grep -c "too large.*not cached" err
    assert entries_are 1
    assert staging_is_empty
}

@test "a size that makes no sense gets a warning" {
    prepare_plain size=large
    assert_runs_uncached cached ./count
    assert grep -q "'large' is not a size" err
}

@test "a run that is killed amid its output leaves the old entry whole" {
    prepare_plain
    program long 'echo "$n"; seq 100000; [ "$n" = 1 ] || { touch written; await go; }'
    cached ./long >expected
    start /dev/null run --ttl 1h --force ./long
    wait_until test -e written
    kill -KILL $!
    assert_exits 137 $!
    cached ./long | cmp - expected
}
