#!/usr/bin/env bats
# Keys die on time, and their memory comes back.

load helpers

@test "under expiry=sample, a new key goes neither early nor late" {
    mount_fs expiry=sample
    timeout 60 probe "$M" ahead new
}

@test "under expiry=sample, an old key goes neither early nor late" {
    mount_fs expiry=sample
    timeout 60 probe "$M" ahead old
}

@test "under expiry=timer, a new key goes neither early nor late" {
    mount_fs expiry=timer
    timeout 60 probe "$M" ahead new
}

@test "under expiry=timer, an old key goes neither early nor late" {
    mount_fs expiry=timer
    timeout 60 probe "$M" ahead old
}

@test "under expiry=lazy, a new key goes neither early nor late" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" ahead new
}

@test "under expiry=lazy, an old key goes neither early nor late" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" ahead old
}

@test "a new key goes on time when setxattr brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" setxattr new
}

@test "an old key goes on time when setxattr brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" setxattr old
}

@test "a new key goes on time when a rename brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" rename new
}

@test "an old key goes on time when a rename brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" rename old
}

@test "a new key goes on time when a fill brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" fill new
}

@test "an old key goes on time when a fill brings its deadline closer" {
    mount_fs expiry=lazy
    timeout 60 probe "$M" fill old
}

@test "a key can be read until its TTL runs out" {
    enter_fs
    echo hello >greeting
    set_ttl 100 greeting
    assert_value greeting hello
    set_ttl 50ms greeting
    let_pass 50
    assert_error ENOENT cat greeting
}

@test "no call by path finds a dead key" {
    enter_fs expiry=lazy
    touch {1..7}
    set_ttl 10ms {1..7}
    let_pass 10
    assert_error ENOENT chmod 600 1
    assert_error ENOENT mv 2 moved
    assert_error ENOENT ln 3 linked
    assert_error ENOENT unlink 4
    assert_error ENOENT set_ttl 100 5
    assert_error ENOENT attribute expires 6
    assert_error ENOENT dd if=/dev/null of=7 conv=nocreat
}

@test "a dead key's name is free for anything, O_EXCL too" {
    enter_fs expiry=lazy
    echo old | tee exclusive appended directory target source
    set_ttl 10ms exclusive appended directory target
    let_pass 10
    call create-exclusive exclusive
    echo new >>appended
    assert_value appended new
    mkdir directory
    call rename-noreplace source target
}

@test "a directory with only dead keys is empty" {
    enter_fs expiry=lazy
    mkdir removed replaced other
    echo hello | tee removed/key replaced/key
    set_ttl 50ms removed/key replaced/key
    let_pass 50
    rmdir removed
    mv -T other replaced
    assert_names . replaced
}

@test "a descriptor keeps working after its key has died" {
    enter_fs
    echo hello >key
    exec 7<key
    exec 8>>key
    set_ttl 0 key
    assert is_gone key
    echo more >&8
    assert_equal "$(stat -c %s - <&7)" 11
    assert_equal "$(cat <&7)" $'hello\nmore'
}

@test "a dead key's descriptor does not reach the key made after it" {
    enter_fs
    echo old >key
    exec 7>>key
    set_ttl 0 key
    echo new >key
    echo stray >&7
    assert_value key new
}

@test "a dead key can be reopened through /dev/fd, as an unlinked file can" {
    enter_fs
    echo hello >key
    exec 7<key
    set_ttl 0 key
    assert_value /dev/fd/7 hello
    assert is_gone key
}

@test "all hard links go together" {
    enter_fs expiry=lazy
    mkdir directory
    echo hello >key
    ln key directory/link
    set_ttl 10ms key
    let_pass 10
    assert is_gone directory/link
    assert_names . directory
}

@test "a key outlives an inherited TTL that was taken away" {
    enter_fs expiry=timer,ttl=20ms
    exec 7>key
    echo hello >&7
    set_ttl never key
    exec 7>&-
    let_pass 100
    assert_value key hello
}

@test "the sampler frees dead keys that nobody asks for" {
    enter_fs ttl=10ms
    call make-keys . 1000
    wait_until counter_is keys 0
    assert [ "$(counter expired_active)" -gt 0 ]
}

@test "the sampler finds one dead key among thousands of live ones within two rounds" {
    enter_fs ttl=1h,hz=20
    call make-keys . 5000
    set_ttl 100ms key-2500
    let_pass 100
    rounds=$(counter sample_rounds)
    sampled_twice() {
        counter_is keys 4999 || (($(counter sample_rounds) > rounds + 2))
    }
    wait_until sampled_twice
    assert counter_is keys 4999
}

@test "the sampler runs no more than hz times a second" {
    start=$(now_ms)
    enter_fs ttl=1h,hz=2
    touch key
    let_pass 500
    rounds=$(counter sample_rounds)
    assert [ "$rounds" -le $((($(now_ms) - start) / 500 + 1)) ]
}

@test "the timer wakes for a deadline nearer than the one it waits for" {
    enter_fs expiry=timer
    touch late soon
    set_ttl 1h late
    set_ttl 200ms soon
    wait_until counter_is keys 1
    assert counter_is sample_rounds 0
    assert_names . late
}

@test "under expiry=lazy, a dead key is held until it is asked for" {
    enter_fs expiry=lazy,hz=500
    echo hello >key
    set_ttl 300ms key
    let_pass 500
    assert counter_is expired_active 0
    assert is_gone key
    assert counter_is keys 0
    assert counter_is expired_lazy 1
}

@test "a short TTL on many old files waits for the kernel's leases once, and none outlives it" {
    enter_fs
    call make-keys . 200
    let_pass 1100
    stat ./* >/dev/null
    timeout 30 setfattr -n user.ttl -v 0 ./* # One wait for each would take a minute.
    for key in key-{1..200}; do
        assert is_gone "$key"
    done
}
