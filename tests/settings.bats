#!/usr/bin/env bats
# The live settings in .ttlfs, and jitter.

load helpers
load watching

# tune NAME VALUE
tune() {
    tee "$M/.ttlfs/$1" <<<"$2" >/dev/null
}

@test "each setting reads as it was mounted" {
    enter_fs size=1M,policy=lfu,expiry=timer,hz=50,overwrite=keep,jitter=5%,evict_cap=25%
    cd .ttlfs
    assert_equal "$(cat size policy expiry hz overwrite jitter evict_cap | xargs)" \
        "1048576 allkeys-lfu timer 50 keep 5% 25%"
}

@test "each setting reads as it was written" {
    mount_fs
    for pair in size=131072 policy=volatile-ttl expiry=lazy hz=500 overwrite=clear jitter=12.5% \
        evict_cap=100%; do
        tune "${pair%=*}" "${pair#*=}"
        assert_value "$M/.ttlfs/${pair%=*}" "${pair#*=}"
    done
}

@test "a bad value gets EINVAL and changes nothing" {
    mount_fs
    before=$(ttlfs config)
    for pair in size=1K size=big policy=best expiry=soon hz=0 hz=501 overwrite=1 jitter=101% \
        evict_cap=-1 hz= "hz=$(printf %01000d 5)"; do
        assert_error EINVAL tune "${pair%=*}" "${pair#*=}"
    done
    assert_equal "$(ttlfs config)" "$before"
}

@test "a smaller size has evicted the least recently used when the write returns" {
    enter_fs size=2M
    put 300K a b c d e
    cat a >/dev/null
    tune size 700K
    assert_names . a e
}

@test "a size that cannot be reached gets ENOSPC and evicts nothing" {
    enter_fs size=2M
    put 300K pinned loose
    setfattr -n user.pin -v 1 pinned
    assert_error ENOSPC tune size 100K
    assert_names . loose pinned
    assert_value .ttlfs/size $((2 << 20))
}

@test "a larger size makes room, and df shows it" {
    enter_fs size=64K,policy=noeviction
    assert_error ENOSPC put 300K key
    tune size 1M
    put 300K key
    assert_equal "$(df -k --output=size . | tail -1 | xargs)" 1024
}

@test "a new policy governs the keys that are already there" {
    enter_fs size=1M,policy=noeviction
    put 300K late soon lasting
    set_ttl 2h late
    set_ttl 1h soon
    tune policy volatile-ttl
    put 300K new
    assert_names . lasting late new
}

@test "leaving expiry=lazy reclaims the keys that are already dead" {
    for mode in sample timer; do
        enter_fs expiry=lazy,ttl=10ms
        echo hello >key
        let_pass 50
        assert counter_is keys 1
        tune expiry "$mode"
        wait_until counter_is keys 0
        unmount_fs
    done
}

@test "a new hz changes the pace of sampling" {
    enter_fs ttl=1h,hz=1
    touch key
    tune hz 500
    has_outrun_the_old_pace() {
        (($(counter sample_rounds) > 50))
    }
    wait_until has_outrun_the_old_pace
}

@test "a new overwrite rule applies to the next fill" {
    enter_fs
    ttlfs set --ttl 1h key one
    tune overwrite clear
    echo two >key
    assert_no_ttl key
}

@test "a new evict_cap applies to the next write" {
    enter_fs size=1M
    put 300K a b c
    tune evict_cap 1%
    assert_error ENOSPC put 300K d
    assert_names . a b c
}

@test "another user can read the settings, but not change them" {
    prepare_stranger
    mount_fs allow_other
    assert_equal "$("${stranger[@]:?}" cat "$M/.ttlfs/hz")" 10
    assert_error EACCES "${stranger[@]}" tee "$M/.ttlfs/hz" <<<5
    run -1 "${stranger[@]}" chmod 666 "$M/.ttlfs/hz"
    assert_value "$M/.ttlfs/hz" 10
}

@test "jitter spreads inherited TTLs, and only shortens them" {
    enter_fs ttl=10000,jitter=50%
    touch key-{1..100}
    mapfile -t left < <(ttlfs ttl -r . | cut -f1 | sort -n)
    assert [ "${left[0]}" -gt 4900 ]
    assert [ "${left[0]}" -lt 6500 ]
    assert [ "${left[99]}" -gt 8500 ]
    assert [ "${left[99]}" -le 10000 ]
}

@test "jitter leaves a key's own TTL alone, through a fill too" {
    enter_fs ttl=1h,jitter=100%
    touch key
    set_ttl 100d key
    echo again >key
    assert_ttl key 8640000
}

@test "a new jitter applies to later fills only" {
    enter_fs ttl=1000w
    touch early
    tune jitter 100%
    touch late
    assert_ttl early 604800000
    assert [ "$(attribute ttl late)" -lt 604799900 ]
}
