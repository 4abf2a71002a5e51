#!/usr/bin/env bats
# Files behave as they do on tmpfs.

load helpers

@test "values of every size read back as they were written" {
    mount_fs
    for size in 0 1 4095 4096 4097 65536 65537 3000000; do
        head -c "$size" /dev/urandom >value
        cp value "$M/key"
        cmp value "$M/key"
    done
}

@test "overlapping writes and truncations give what they give elsewhere" {
    mount_fs
    head -c 200K /dev/urandom >noise
    for file in reference "$M/key"; do
        for offset in 100 70000 4000 300000 65530; do
            dd if=noise of="$file" bs=33333 count=2 seek="$offset" oflag=seek_bytes conv=notrunc
            truncate -s -20001 "$file"
            truncate -s +5000 "$file"
        done
    done
    cmp reference "$M/key"
}

@test "holes read as zeros and cost nothing" {
    enter_fs size=1M
    truncate -s 1T sparse
    echo end >>sparse
    cmp -n 1M sparse /dev/zero
    assert_equal "$(tail -c 4 sparse)" end
    assert [ "$(du -k sparse | cut -f1)" -le 128 ]
}

@test "SEEK_DATA skips a hole" {
    enter_fs
    truncate -s 16M sparse
    echo end >>sparse
    assert_equal "$(call next-data sparse)" $((16 << 20))
    assert_equal "$(call mapped-data sparse 65536)" 65536
}

@test "fallocate reserves room, with or without changing the size" {
    enter_fs
    touch kept
    fallocate -l 1M grown
    fallocate -l 1M --keep-size kept
    assert_equal "$(stat -c %s grown kept)" $'1048576\n0'
    assert [ "$(counter used_bytes)" -ge $((2 << 20)) ]
    cmp -n 1M grown /dev/zero
}

@test "punching a hole zeroes the range and gives its room back" {
    enter_fs
    head -c 1M /dev/urandom | tee "$T/reference" >key
    fallocate --punch-hole -o 1000 -l 900K key
    dd if=/dev/zero of="$T/reference" bs=900K count=1 seek=1000 oflag=seek_bytes conv=notrunc
    cmp key "$T/reference"
    assert [ "$(counter used_bytes)" -lt $((300 << 10)) ]
}

@test "a mapped write reaches the store" {
    enter_fs
    echo hello world >key
    call map-write key HELLO
    dd if=key iflag=nocache count=0
    assert_value key "HELLO world"
}

@test "a file can be mapped while a write-only handle has it open, and each sees the other" {
    enter_fs
    exec 7>key
    echo hello >&7
    call map-write key J
    echo world >&7
    call map-write key Y
    assert_value key $'Yello\nworld'
    exec 7>&-
    assert_value key $'Yello\nworld'
}

@test "a reader sees what is written after it has read" {
    enter_fs
    echo first >key
    exec 7<key
    assert_value key first
    echo other 1<>key
    assert_value key other
    echo later | dd of=key conv=notrunc
    assert_equal "$(cat <&7)" later
}

@test "RENAME_NOREPLACE replaces nothing" {
    enter_fs
    echo 1 >a
    echo 2 >b
    assert_error EEXIST call rename-noreplace a b
    assert_value b 2
    call rename-noreplace a c
    assert_names . b c
}

@test "RENAME_EXCHANGE swaps two names, and deadlines go with their files" {
    enter_fs
    echo hello >a
    set_ttl 100 a
    mkdir b
    touch b/inner
    call rename-exchange a b
    assert_names a inner
    assert_value b hello
    assert_ttl b 100
}

@test "hard links share a value and count each other" {
    enter_fs
    echo old >a
    ln a b
    echo new >b
    assert_equal "$(stat -c '%h %i' a)" "2 $(stat -c %i b)"
    rm b
    assert_equal "$(stat -c %h a)" 1
    assert_value a new
}

@test "an unlinked file stays readable while it is open" {
    enter_fs
    echo hello >key
    exec 7<key
    rm key
    assert_names .
    assert_equal "$(cat <&7)" hello
}

@test "times keep their nanoseconds" {
    enter_fs
    touch -d @1600000000.123456789 key
    assert_equal "$(stat -c '%.9X %.9Y' key)" "1600000000.123456789 1600000000.123456789"
}

@test "a name may hold any byte, and be 255 long" {
    enter_fs
    for name in $'line\nbreak' $'\xff\xfe' "$(printf %0255d 0)"; do
        echo hello >"$name"
        assert_equal "$(echo *)" "$name"
        rm "$name"
    done
    run -1 touch "$(printf %0256d 0)"
    assert_output --partial "too long"
}

@test "a FIFO carries data, even once it is unlinked" {
    enter_fs
    mkfifo fifo
    exec 7<>fifo
    echo hello >fifo
    rm fifo
    assert_equal "$(timeout 20 head -1 <&7)" hello
    assert_equal "$(stat -c %F - <&7)" fifo
}

@test "a socket can be bound and reached" {
    enter_fs
    assert_equal "$(timeout 20 call socket socket hello)" hello
    assert [ -S socket ]
}

@test "an fcntl lock keeps others from its range alone" {
    enter_fs
    touch key
    assert_error EAGAIN call lock-byte key 0 'call lock-byte key 0 true & wait $!'
    call lock-byte key 0 'call lock-byte key 1 true & wait $!'
}

@test "a listing gives each name once, while names come and go" {
    enter_fs
    call make-keys . 3000
    timeout 60 call churn-listing . >"$T/listed"
    diff <(sort "$T/listed") <(seq -f key-%g 3000 | sort)
}

@test "under noatime, reading leaves the access time alone" {
    enter_fs noatime
    touch -d @1000000000 key
    cat key
    let_pass 300 # The kernel's cached attributes must not be what hides it.
    assert_equal "$(stat -c %X key)" 1000000000
}
