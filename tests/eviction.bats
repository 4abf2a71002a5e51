#!/usr/bin/env bats
# The size limit and the eviction policies.

load helpers

# enter_full POLICY: a mount with room for three keys of 300K, which holds a, b and c. Under a
# volatile policy they have deadlines.
enter_full() {
    enter_fs "size=1M,policy=$1"
    [[ $1 != volatile-* ]] || set_ttl 1h .
    put 300K a b c
}

use() {
    cat "$@" >/dev/null
}

# Takes every byte that is free.
fill_up() {
    assert_error ENOSPC dd if=/dev/zero of=ballast bs=4K count=1000
    assert_error ENOSPC call make-keys . 1000
}

evicts_least_recently_used() {
    enter_full "$1"
    use b b b c a
    put 300K d
    assert_names . a c d
    put 300K e
    assert_names . a d e
}

evicts_least_frequently_used() {
    enter_full "$1"
    use a a a b b b c
    put 300K d
    assert_names . a b d
}

evicts_least_recently_modified() {
    enter_full "$1"
    echo more >>a
    use b b
    put 300K d
    assert_names . a c d
}

# Of 40 keys in 80, the chance that just the newest survive is negligible.
evicts_at_random() {
    enter_fs "size=1M,policy=$1,ttl=1h"
    put 24K {10..89}
    local -r kept=(*)
    assert counter_is evicted $((80 - ${#kept[@]}))
    assert [ "${#kept[@]}" -gt 30 ]
    assert [ "${kept[0]}" -lt $((90 - ${#kept[@]})) ]
}

@test "allkeys-lru evicts the least recently used" {
    evicts_least_recently_used allkeys-lru
}

@test "volatile-lru evicts the least recently used" {
    evicts_least_recently_used volatile-lru
}

@test "allkeys-lfu evicts the least frequently used" {
    evicts_least_frequently_used allkeys-lfu
}

@test "volatile-lfu evicts the least frequently used" {
    evicts_least_frequently_used volatile-lfu
}

@test "allkeys-lrm evicts the least recently modified" {
    evicts_least_recently_modified allkeys-lrm
}

@test "volatile-lrm evicts the least recently modified" {
    evicts_least_recently_modified volatile-lrm
}

@test "allkeys-random evicts in no order" {
    evicts_at_random allkeys-random
}

@test "volatile-random evicts in no order" {
    evicts_at_random volatile-random
}

@test "volatile-ttl evicts the nearest deadline" {
    enter_full volatile-ttl
    set_ttl 10m b
    set_ttl 20m c
    put 300K d
    assert_names . a c d
    put 300K e
    assert_names . a d e
}

@test "under lfu, old counts fade as the cache turns over" {
    enter_fs size=64K,policy=lfu
    put 100 once-popular
    use once-popular{,,,}{,,,}
    call make-keys . 300
    assert [ "$(counter evicted)" -gt 0 ]
    assert [ -e once-popular ]
    call make-keys . 10000
    assert_error ENOENT use once-popular
}

@test "volatile policies never take a key that has no deadline" {
    for policy in volatile-{lru,lfu,lrm,random,ttl}; do
        enter_fs "size=1M,policy=$policy"
        put 300K a b c
        set_ttl 1h b
        put 300K d
        assert_error ENOSPC put 300K e
        assert_names . a c d
        unmount_fs
    done
}

@test "noeviction gives ENOSPC and loses nothing" {
    enter_full noeviction
    set_ttl 1h a
    assert_error ENOSPC put 300K d
    assert_names . a b c d
    assert_equal "$(cat a b c | wc -c)" $((900 << 10))
}

@test "reading, setting a TTL and deleting work on a full mount" {
    enter_full noeviction
    fill_up
    assert_equal "$(wc -c <a)" $((300 << 10))
    use a
    set_ttl 100 a
    assert_ttl a 100
    set_ttl 100 .
    rm b
    put 200K d
}

@test "dead keys go before live ones, under any policy" {
    for policy in allkeys-lru noeviction; do
        enter_full "$policy,expiry=lazy"
        set_ttl 50ms c
        let_pass 50
        put 300K d
        assert_names . a b d
        assert counter_is evicted 0
        unmount_fs
    done
}

@test "stat, ls, du, find and reading attributes are not uses" {
    enter_full allkeys-lru
    stat a
    ls -l a
    du a
    find a -size +1
    getfattr --dump a
    put 300K d
    assert_names . b c d
}

@test "an open file is never evicted" {
    enter_full allkeys-lru
    exec 7<a
    put 300K d e f
    assert_names . a e f
}

@test "a removed file counts until it is closed" {
    enter_full noeviction
    exec 7<a
    rm a
    assert_error ENOSPC put 300K d
    exec 7<&-
    put 300K d
}

@test "FIFOs, sockets and a few directories are never evicted" {
    enter_fs size=1M
    mkfifo fifo
    call socket socket hello
    mkdir directory
    put 300K a b c d e
    assert_names . c d directory e fifo socket
}

@test "names count against the limit" {
    enter_fs size=64K,policy=noeviction
    assert_error ENOSPC touch {1..2000}
    assert [ "$(counter used_bytes)" -le 65536 ]
}

@test "attributes count against the limit" {
    enter_fs size=64K,policy=noeviction
    touch key
    value=$(printf %40000s x)
    setfattr -n user.first -v "$value" key
    assert_error ENOSPC setfattr -n user.second -v "$value" key
    assert_error ENODATA attribute second key
}

@test "empty directories cannot choke the mount: the longest empty go, if they have no settings" {
    enter_fs size=128K
    mkdir configured oldest
    set_ttl 1h configured
    mkdir {1..2000}
    put 50K key
    assert_error ENOENT ls oldest/
    run -0 ls
    assert_line configured
    assert_line 2000
}

@test "noeviction keeps empty directories too" {
    enter_fs size=64K,policy=noeviction
    assert_error ENOSPC mkdir {1..2000}
    assert [ -d 1 ]
}

@test "a file may fill all the free space, whatever evict_cap is" {
    enter_fs size=1M,evict_cap=10%
    put 900K key
}

@test "a runaway file evicts no more than evict_cap" {
    for cap in 25 50; do
        enter_fs "size=1M,evict_cap=$cap%"
        put 48K {1..20}
        assert_error ENOSPC put 2M runaway
        evicted=$(counter evicted)
        assert [ "$evicted" -gt 0 ]
        assert [ $(((evicted - 1) * 48)) -le $((1024 * cap / 100)) ]
        unmount_fs
    done
}

@test "a request known not to fit evicts nothing" {
    enter_full allkeys-lru,evict_cap=100%
    assert_error ENOSPC fallocate -l 2M huge
    exec 7<a 8<b
    assert_error ENOSPC fallocate -l 600K huge
    assert_names . a b c huge
}

@test "a fill that was cut off is removed" {
    enter_fs size=1M
    assert_error ENOSPC put 2M key
    assert_names .
    assert is_gone key
}

@test "a writer that retries after ENOSPC keeps its value" {
    enter_fs size=1M
    ttlfs set --pin ballast < <(head -c 800K /dev/zero)
    call write-and-retry key 6 ballast
    assert is_gone ballast
    assert_equal "$(tr -d x <key | wc -c) $(wc -c <key)" "0 $((6 << 16))"
}

@test "a writer that does without the room that it asked for keeps its value" {
    enter_fs size=1M
    call reserve-and-write key hello
    assert_value key hello
    call reserve-and-write empty ""
    assert_names . key
}

@test "a writer that goes on past a failed write loses its value, and fsync says so" {
    enter_fs size=1M
    exec 7>key
    run ! sh -c 'dd if=/dev/zero bs=1M count=2 >&7'
    echo more >&7
    assert_error ENOSPC sync key
    exec 7>&-
    assert_names .
}

@test "a mapped fill that did not fit is removed, and does not turn to zeros" {
    enter_fs size=4M
    put 100K {1..38}
    call map-fill key $((3 << 20))
    assert is_gone key
}

@test "a mapped fill that did not fit under noeviction stays, and always reads the same" {
    enter_fs size=1M,policy=noeviction
    call map-fill key $((2 << 20))
    before=$(cksum <key)
    dd if=key iflag=nocache count=0
    assert_equal "$(cksum <key)" "$before"
}

@test "touch -c is a use, unless it sets an old time" {
    enter_full allkeys-lru
    touch -c a
    touch -c -d yesterday b
    put 300K d
    assert_names . a c d
}

@test "keys at the end of directories of their own do not choke the mount" {
    enter_fs size=128K
    for key in {1..150}; do
        mkdir -p "$key"/a/b/c/d/e/f/g/h/i/j/k
        echo v >"$key"/a/b/c/d/e/f/g/h/i/j/k/key
    done
    assert [ "$(counter keys)" -gt 15 ]
}

@test "a request that takes many turns to evict, list or remove still does all of it" {
    enter_fs size=2M,expiry=lazy,evict_cap=100%
    call make-keys . 6000
    fallocate -l 1900K large
    assert_equal "$(stat -c %s large)" $((1900 << 10))
    rm large
    mkdir listed removed
    echo v >listed/live
    set_ttl 1ms listed removed
    call make-keys listed 2000
    call make-keys removed 2000
    let_pass 1
    assert_names listed live
    rmdir removed
}

@test "an append or a read-write fill that was cut off stays" {
    enter_fs size=1M
    assert_error ENOSPC dd if=/dev/zero of=log bs=64K count=32 oflag=append
    assert_names . log
    rm log
    exec 7<>database
    assert_error ENOSPC sh -c 'head -c 2M /dev/zero >&7'
    exec 7>&-
    assert_names . database
}

@test "on a full mount, a mapped write fails in a hole and works where fallocate reserved" {
    enter_fs size=1M,policy=noeviction
    truncate -s 64K sparse
    fallocate -l 64K reserved
    fill_up
    text=$(printf %8000s x)
    assert_error ENOSPC call map-write sparse "$text"
    call map-write reserved "$text"
}

@test "df shows the limit and what is used" {
    enter_fs size=1M
    put 300K key
    read -r size used available < <(df -k --output=size,used,avail . | tail -1)
    assert_equal "$size" 1024
    assert [ "$used" -ge 300 ]
    assert [ "$used" -lt 340 ]
    assert_equal $((used + available)) 1024
}
