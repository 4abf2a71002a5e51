#!/usr/bin/env bats
# The control directory and its stats file.

load helpers

@test "stats has one name and value a line" {
    mount_fs
    run -0 cat "$M/.ttlfs/stats"
    for name in pid size_bytes used_bytes keys keys_with_ttl hits misses expired_lazy \
        expired_active evicted rejected sample_rounds; do
        assert_line --regexp "^$name [0-9]+$"
    done
    run -1 grep -vE '^[a-z_0-9]+ [^ ]+$' "$M/.ttlfs/stats"
}

@test "pid is the daemon's" {
    mount_fs
    assert_equal "$(readlink "/proc/$(counter pid)/exe")" "$(realpath "$BUILD/mount.ttlfs")"
}

@test "each open reads one snapshot" {
    enter_fs
    exec 7<.ttlfs/stats
    read -r _ <&7
    touch key
    assert counter_is keys 1
    assert_equal "$(grep '^keys ' <&7)" "keys 0"
}

@test "keys counts files, and keys_with_ttl those with a deadline" {
    enter_fs
    mkdir directory
    touch a b directory/c
    set_ttl 1h a b
    assert_equal "$(counter keys) $(counter keys_with_ttl)" "3 2"
    set_ttl never a
    rm b
    assert_equal "$(counter keys) $(counter keys_with_ttl)" "2 0"
}

@test "used_bytes grows with a value and falls when it goes" {
    enter_fs
    put 1M key
    assert [ "$(counter used_bytes)" -ge $((1 << 20)) ]
    rm key
    is_nearly_empty() {
        (($(counter used_bytes) < 16384))
    }
    wait_until is_nearly_empty
}

@test "hits counts reads, and not writes, stat or reading stats" {
    enter_fs
    echo hello >key
    stat key
    assert counter_is hits 0
    cat key key key
    assert counter_is hits 3
}

@test "misses counts names that were not found" {
    enter_fs
    misses=$(counter misses)
    run -1 cat first second
    assert counter_is misses $((misses + 2))
}

@test "expired_active counts what the background thread removed" {
    enter_fs expiry=timer,ttl=200ms
    echo hello | tee a b
    wait_until counter_is keys 0
    assert_equal "$(counter expired_active) $(counter expired_lazy) $(counter evicted)" "2 0 0"
}

@test "evicted counts victims, and rejected refusals" {
    enter_fs size=1M
    put 300K a b c d e
    assert_equal "$(counter evicted) $(counter rejected)" "2 0"
    assert_error ENOSPC fallocate -l 2M huge
    assert_equal "$(counter evicted) $(counter rejected)" "2 1"
}

@test "sample_rounds grows while keys have deadlines" {
    enter_fs ttl=1h,hz=100
    touch key
    has_sampled() {
        (($(counter sample_rounds) >= 5))
    }
    wait_until has_sampled
}

@test ".ttlfs is never listed, so cp -a and rm -rf pass it by" {
    enter_fs
    touch key
    assert_names . key
    cp -a . "$T/copy"
    assert_names "$T/copy" key
    find . -mindepth 1 -delete
    assert counter_is keys 0
}

@test ".ttlfs cannot be removed, renamed or replaced" {
    enter_fs
    mkdir directory
    run -1 rmdir .ttlfs
    run -1 mv .ttlfs moved
    run -1 mv -T directory .ttlfs
    run -1 call rename-exchange directory .ttlfs
    assert counter_is keys 0
    assert_names . directory
}

@test "stats cannot be written, removed, linked or expired" {
    enter_fs
    run -1 tee .ttlfs/stats <<<nonsense
    run -1 truncate -s 0 .ttlfs/stats
    run -1 rm -f .ttlfs/stats
    run -1 ln .ttlfs/stats link
    run -1 set_ttl 0 .ttlfs/stats
    run -1 touch .ttlfs/new
    assert counter_is keys 0
}

@test "below the root, .ttlfs is a name like any other" {
    enter_fs
    mkdir directory
    touch directory/.ttlfs
    assert_names directory .ttlfs
}

@test "control files can be read by sendfile and cp, or say that they cannot" {
    enter_fs hz=5
    assert_equal "$(call sendfile .ttlfs/hz)" 5
    { printf 250 && printf '\n'; } >.ttlfs/hz
    assert_equal "$(call sendfile .ttlfs/hz)" 250
    cp .ttlfs/hz "$T/copy"
    assert_equal "$(wc -c <"$T/copy") $(wc -c <.ttlfs/hz)" "4 4"
    run call sendfile .ttlfs/events
    assert_failure
}
