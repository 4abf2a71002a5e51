#!/usr/bin/env bats
# share=: what hosts see of each other's keys while the server is well.
# shellcheck disable=SC2034 # serving.bash uses URL

load helpers
load serving

@test "a file is a plain string key, with its deadline, for other hosts and for redis-cli" {
    start_hosts
    mkdir "$A/d"
    echo one >"$A/d/k"
    set_ttl 100 "$A/d/k"
    assert_equal "$(redis get ttlfs:d/k)" one
    assert [ "$(redis ttl ttlfs:d/k)" -gt 70 ]
    assert_value "$B/d/k" one
    assert_ttl "$B/d/k" 100

    redis set ttlfs:d/theirs two ex 200
    wait_until holds "$A/d/theirs" two
    assert_ttl "$A/d/theirs" 200
    redis set ttlfs:nowhere/k three
    assert_names "$B" d
    assert_names "$B/d" k theirs
}

@test "an overwrite, a new deadline, a rename and a removal reach a host that has a copy" {
    start_hosts
    local value
    for value in short "a much longer value than that" x ""; do
        printf %s "$value" >"$A/k"
        wait_until test -e "$B/k"
        wait_until holds "$B/k" "$value"
        assert_equal "$(stat -c %s "$B/k")" "${#value}"
    done
    echo last >"$A/k"
    set_ttl 100 "$A/k"
    wait_until attribute ttl "$B/k"
    mv "$A/k" "$A/moved"
    wait_until is_gone "$B/k"
    assert_value "$B/moved" last
    assert_ttl "$B/moved" 100
    rm "$B/moved"
    wait_until is_gone "$A/moved"
    assert_equal "$(redis dbsize)" 0
}

@test "a hit, a repeated miss and reading back one's own write ask the server nothing" {
    start_hosts
    redis set ttlfs:theirs v
    wait_until holds "$A/theirs" v
    echo small >"$A/own"
    put 3M "$A/large"
    sync "$A"
    # The news of their key may have come after its fetch, and left the copy stale.
    assert_value "$A/theirs" v
    wait_until is_gone "$A/absent"
    local -r fetches=$(counter share_fetches)
    for _ in {1..20}; do
        cat "$A/theirs" "$A/own" "$A/large" >/dev/null
        is_gone "$A/absent"
    done
    assert_equal "$(counter share_fetches)" "$fetches"
}

@test "no host finds a key after its deadline, though the server has not said so" {
    start_hosts --enable-debug-command yes
    redis debug set-active-expire 0
    ttlfs set --ttl 1h "$A/k" v
    assert_value "$B/k" v
    set_ttl 400ms "$B/k"
    wait_until eval "! attribute ttl '$A/k' 2>/dev/null | grep -q ..."
    let_pass 402
    assert is_gone "$A/k"
    assert is_gone "$B/k"
    assert_names "$A"
}

@test "a value is published only when its writer closes it, or syncs it" {
    start_hosts
    ttlfs set "$A/k" old
    exec 7>"$A/k"
    echo half >&7
    ttlfs set "$A/later" v
    assert_value "$B/k" old
    echo whole >&7
    exec 7>&-
    ttlfs set "$A/later" v
    assert_equal "$(redis get ttlfs:k)" $'half\nwhole'

    python3 -c 'import os, subprocess, sys
f = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT); os.write(f, b"synced"); os.fsync(f)
subprocess.run(sys.argv[2:]); os.write(f, b" and more")' "$A/s" redis-cli -s "$T/redis.sock" get ttlfs:s >seen
    assert_value seen synced
    wait_until holds "$B/s" "synced and more"
}

@test "an overwrite or a rename takes its directory's TTL, or else keeps the key's deadline" {
    start_hosts
    ttlfs set --ttl 500 "$A/k" v
    echo again >"$B/k"
    assert_ttl "$B/k" 500
    ttlfs set "$B/k" set
    assert_ttl "$B/k" 500
    sed -i s/set/edited/ "$B/k"
    assert_ttl "$B/k" 500
    setfattr -x user.ttl "$B/k"
    assert_equal "$(redis ttl ttlfs:k)" -1

    mkdir -p "$A/d/e"
    set_ttl 100 "$A/d"
    wait_until attribute ttl "$B/d"
    ttlfs set --ttl 500 "$B/d/e/k" v
    assert_ttl "$B/d/e/k" 500
    echo again >"$B/d/e/k"
    assert_ttl "$B/d/e/k" 100
    mv "$B/k" "$B/d/moved"
    assert_ttl "$B/d/moved" 100
    put 2M "$B/d/large"
    assert_ttl "$B/d/large" 100
}

@test "a slow overwrite does not die of a deadline that another host has since put off" {
    start_hosts
    local ttl_ms start_ms
    # The deadline must be put off before it passes, so a slow machine gets a longer one.
    for ttl_ms in 300 3000 15000; do
        exec 7>&-
        start_ms=$(now_ms)
        ttlfs set --ttl "${ttl_ms}ms" "$A/k" old
        ttlfs set "$A/barrier" v
        cat "$A/k" || continue
        exec 7>"$A/k"
        redis pexpire ttlfs:k 100000
        ttlfs set "$A/barrier" v
        clock_is_past $((start_ms + ttl_ms - 1)) || break
    done
    let_pass $((ttl_ms + 2))
    echo new >&7
    exec 7>&-
    wait_until holds "$B/k" new
    assert [ "$(redis ttl ttlfs:k)" -gt 0 ]
}

@test "the server judges a TTL's condition" {
    start_hosts
    ttlfs set "$A/k" v
    assert_error ENODATA set_ttl '100 xx' "$B/k"
    set_ttl '100 nx' "$B/k"
    assert_error EEXIST set_ttl '50 gt' "$A/k"
    assert_error EINVAL set_ttl soon "$A/k"
    set_expires '+200 gt' "$A/k"
    assert_ttl "$A/k" 200
    set_ttl 0 "$B/k"
    assert_equal "$(redis exists ttlfs:k)" 0
}

@test "values of every size arrive whole, and stat fetches no large one" {
    start_hosts
    local size
    for size in 0 1 65536 65537 262145 1048576 1048577 5000000; do
        head -c "$size" /dev/urandom >value
        cp value "$A/k"
        sync "$A/k"
        wait_until cmp -s value "$B/k"
    done
    ttlfs set "$B/large" <value
    assert_equal "$(stat -c %s "$A/large")" 5000000
    assert_equal "$(stat -c %b "$A/large")" 0
    cmp value "$A/large"
    assert_equal "$(redis keys '*' | sort | xargs)" "ttlfs:k ttlfs:large"
}

@test "a large value that keeps changing can still be read, and whole" {
    start_hosts
    put 6M "$A/k"
    sync "$A/k"
    in_background python3 -c 'import socket, sys
server = socket.socket(socket.AF_UNIX); server.connect(sys.argv[1])
while True:
    for letter in b"x", b"y":
        server.sendall(b"MULTI\r\nSETRANGE ttlfs:k 0 %s\r\nSETRANGE ttlfs:k 6291455 %s\r\nEXEC\r\n" % (letter, letter))
        server.recv(999)' "$T/redis.sock"
    wait_until eval "[[ \$(redis getrange ttlfs:k 0 0 | tr -d '\0') ]]"
    for _ in {1..5}; do
        run -0 tr -d '\0' <"$B/k"
        assert_regex "$output" '^(xx|yy)$'
    done
}

@test "size= bounds only the copies" {
    start_server
    mount_host "$M" size=256K
    for i in {1..40}; do put 20K "$M/$i"; done
    assert_equal "$(cat "$M"/* | wc -c)" $((40 * 20480))
    assert [ "$(counter evicted)" -gt 0 ]
    redis setrange ttlfs:huge 2000000 x
    assert_error ENOSPC cat "$M/huge"
    rm "$M/huge"
}

@test "copies of directories that have a TTL do not fill a mount" {
    start_server
    mount_host "$M" size=64K
    redis eval "for i = 1, 500 do redis.call('mset', 'ttlfs:' .. i .. '/', 100, 'ttlfs:' .. i .. '/k', 'v') end" 0
    assert_equal "$(cat "$M"/{1..500}/k | wc -c)" 500
    echo v >"$M/1/new"
    assert_ttl "$M/1/new" 100
}

@test "copies of leases do not fill a mount, since it is the server that keeps them" {
    start_server
    mount_host "$M" size=64K
    for i in {1..300}; do ttlfs set --nx --ttl 1h "$M/$i" v; done
    assert [ "$(counter evicted)" -gt 0 ]
    run -1 ttlfs set --nx "$M/1" other
}

@test "modes, plain attributes and open files are this host's, and outlast another's write" {
    start_hosts
    echo one >"$A/k"
    chmod 700 "$A/k"
    setfattr -n user.note -v mine "$A/k"
    sync "$A/k"
    assert_equal "$(stat -c %a "$B/k")" 644
    exec 7<"$A/k"
    ttlfs set "$B/k" two
    wait_until holds "$A/k" two
    assert_equal "$(cat <&7)" one
    assert_equal "$(stat -c %a "$A/k") $(attribute note "$A/k")" "700 mine"
}

@test "directories are shared, and one SCAN serves a whole walk" {
    start_hosts
    mkdir -p "$A"/top/{a,'b*','[c]'}/deep
    touch "$A"/top/{a,'b*','[c]'}/deep/{1..150}
    sync "$A"
    assert_error EEXIST mkdir "$B/top"
    assert_fails_with "not empty" rmdir "$B/top/a/deep"
    assert_equal "$(find "$B/top/b*" -type f | wc -l)" 150
    assert_equal "$(find "$A" -type f | wc -l)" 450
    assert_equal "$(counter share_scans)" 1
    rm -r "$B/top"
    assert_equal "$(redis dbsize)" 0
    wait_until is_gone "$A/top"
    assert_names "$A"
}

@test "publishing below a directory restores a marker that the server has lost" {
    start_hosts
    mkdir "$A/d"
    set_ttl 100 "$A/d"
    exec 7>"$A/d/k"
    redis del ttlfs:d/
    echo v >&7
    exec 7>&-
    wait_until holds "$B/d/k" v
    assert_equal "$(attribute ttl "$B/d")" 100
}

@test "set's conditions, del --if-value and incr hold across hosts" {
    start_hosts
    ttlfs set --nx --ttl 100 "$A/lease" a
    run -1 ttlfs set --nx "$B/lease" b
    run -1 ttlfs set --if-value b "$B/lease" c
    ttlfs set --if-value a "$B/lease" b
    assert_ttl "$B/lease" 100
    run -1 ttlfs del --if-value a "$A/lease"
    ttlfs del --if-value b "$A/lease"
    run -1 ttlfs set --xx "$B/lease" c
    ttlfs set --nx "$B/lease" c

    echo 007 >"$A/n"
    assert_equal "$(ttlfs incr --ttl 100 "$A/n")" 8
    assert_equal "$(redis incr ttlfs:n)" 9
    assert_equal "$(ttlfs incr --ttl 500 "$B/n" -10)" -1
    assert_ttl "$B/n" 100
    assert_equal "$(ttlfs incr "$B/new/dir/n" 9223372036854775807)" 9223372036854775807
    assert_refused overflow ttlfs incr "$A/new/dir/n"
    assert_refused "whole number" ttlfs incr "$A/lease"
}

@test "set --nx runs its command once for the callers of all hosts" {
    start_hosts
    local -r slow=(sh -c "echo ran >>'$T/runs'; until [ -e '$T/go' ]; do sleep 0.01; done; echo v")
    in_background ttlfs set --nx "$A/k" -- "${slow[@]}"
    wait_until test -e runs
    redis config resetstat
    in_background ttlfs set --nx "$B/k" -- "${slow[@]}"
    wait_until eval "redis info commandstats | grep -q cmdstat_set:"
    touch go
    assert_exits 0 "$!"
    assert_value "$B/k" v
    assert_value runs ran
}

@test "O_EXCL reserves a name, and others find nothing there until it is published" {
    start_hosts
    set -o noclobber
    exec 7>"$A/k"
    assert is_gone "$B/k"
    assert_fails_with "existing file" write b "$B/k"
    assert_error EEXIST mkdir "$B/k"
    run -1 ttlfs set --nx "$B/k" b
    redis pexpire ttlfs:.ttlfs/reserved/k 5000
    wait_until eval "((\$(redis pttl ttlfs:.ttlfs/reserved/k) > 5000))"
    echo a >&7
    exec 7>&-
    set +o noclobber
    wait_until holds "$B/k" a
    wait_until redis_says 1 dbsize
}

@test "touch replaces no value that another host has just made" {
    start_hosts
    exec 7>>"$A/k"
    ttlfs set "$B/k" v
    exec 7>&-
    wait_until holds "$A/k" v
    assert_equal "$(counter share_unpublished)" 0
}

@test "what cannot be shared is refused, and changes nothing" {
    start_hosts
    mkdir "$A/d"
    echo v >"$A/d/k"
    assert_error EOPNOTSUPP bash -c "echo more >>'$A/d/k'"
    assert_error EOPNOTSUPP dd if=/dev/zero of="$A/d/k" count=1 conv=notrunc
    assert_error EOPNOTSUPP bash -c "cat '$A/d/k'; printf X 1<>'$A/d/k'"
    assert_error EOPNOTSUPP truncate -s 1 "$A/d/k"
    assert_fails_with "not permitted" ln "$A/d/k" "$A/link"
    assert_fails_with "not permitted" ln -s d/k "$A/link"
    assert_fails_with "not permitted" mkfifo "$A/fifo"
    assert_error EOPNOTSUPP setfattr -n user.idle -v 5 "$A/d/k"
    for setting in idle=5 expires=+5 size=1M policy=lfu unit=1; do
        assert_error EOPNOTSUPP setfattr -n "user.${setting%=*}" -v "${setting#*=}" "$A/d"
    done
    assert_refused "no idle times" ttlfs set --idle 5 "$A/d/k" other
    assert_value "$A/d/k" v
    assert_value "$B/d/k" v
    mv "$A/d" "$A/copied"
    assert_value "$B/copied/k" v
    assert_names "$B" copied
}

@test "tar, rsync, cp and git work on a shared mount" {
    start_hosts
    mkdir -p tree/sub
    head -c 2000000 /dev/urandom >tree/sub/large
    echo small >tree/small
    setfattr -n user.note -v kept tree/small
    tar --xattrs -c tree | tar --xattrs -x -C "$A"
    rsync -a tree/ "$A/synced"
    assert_equal "$(rsync -ai tree/ "$A/synced" | grep -c '^>')" 0
    cp -a tree "$A/copied"
    git init -q "$A/repo"
    cp -r tree "$A/repo"
    git -C "$A/repo" add .
    sync "$A"
    for copy in tree synced copied repo/tree; do diff -r tree "$B/$copy"; done
    git -C "$B/repo" fsck
}

@test "a value over the server's limit is EFBIG, and the old one stays" {
    start_hosts --proto-max-bulk-len 1mb
    ttlfs set "$A/k" old
    assert_fails_with "File too large" put 2M "$A/k"
    assert_refused "File too large" ttlfs set "$A/k" -- head -c 2M /dev/zero
    assert_value "$A/k" old
    assert_value "$B/k" old
}

@test "odd keys on the server are passed by, or get an error" {
    start_hosts
    local -r long=$(printf 'x%.0s' {1..300})
    for key in .. ../up . a//b / "$long" .ttlfs .ttlfs/stats ttlfs-run-0/ ""; do
        redis set "ttlfs:$key" odd
    done
    redis <<<'set "ttlfs:nul\x00byte" odd'
    redis <<<'set "ttlfs:new\nline\xff" fine'
    redis set ttlfs:d/ 'no duration' px 9000000000000000000
    redis set ttlfs:far v px 9000000000000000000
    redis hset ttlfs:hash field v
    redis hset ttlfs:marker/ field v
    redis eval "redis.call('set', 'ttlfs:' .. string.rep('n', 8000000), 'v')" 0
    # The news of that name is too long to take, so calls may fail until the mount has reconnected.
    wait_until counter_is share_disconnects 1
    wait_until lists "$A" d far new $'line\xff'
    assert_value "$A/"$'new\nline\xff' fine
    assert_value "$A/far" v
    assert_no_ttl "$A/d"
    assert_fails_with "Wrong medium type" cat "$A/hash"
    assert_fails_with "Wrong medium type" write v "$A/hash"
    assert_equal "$(redis type ttlfs:hash)" hash
    assert is_gone "$A/marker"
}

@test "prefix= and the database keep mounts apart, and a prefix is only text" {
    local -r port=$(free_port)
    start_server --port "$port" --bind 127.0.0.1
    URL=redis://127.0.0.1:$port/3
    mount_host "$M" 'prefix=a*:'
    mount_host "$T/b" prefix=ab:
    mount_host "$T/all" prefix=
    ttlfs set "$M/one" v
    ttlfs set "$T/b/two" v
    assert_names "$M" one
    assert_names "$T/all" 'a*:one' ab:two
    assert_equal "$(redis -n 3 get 'a*:one') $(redis dbsize)" "v 0"
}

@test "unmounting waits until the server has what was closed" {
    start_hosts
    put 20M "$A/large"
    echo v >"$A/after"
    unmount_fs
    assert_equal "$(redis strlen ttlfs:large) $(redis get ttlfs:after)" "$((20 << 20)) v"
}

@test "results of ttlfs run stay on their host" {
    start_hosts
    local -r first=$(ttlfs run --ttl 1h -- date +%N)
    assert_equal "$(ttlfs run --ttl 1h -- date +%N)" "$first"
    assert_equal "$(redis dbsize)" 0
    assert_names "$A" "ttlfs-run-$EUID"
    assert_names "$B"
}

@test "run --shared makes one run serve every host, whatever the program's mtime" {
    start_hosts
    printf '#!/bin/sh\necho ran >>runs; until [ -e go ]; do sleep 0.01; done; date +%%N\n' >slow
    chmod +x slow
    local -r shared=(run --shared --ttl 1h)
    in_background ttlfs "${shared[@]}" --dir "$A" -- ./slow >first </dev/null
    local -r first_pid=$!
    wait_until test -e runs
    touch -d 2001-01-01 slow
    in_background ttlfs "${shared[@]}" --dir "$B" --explain -- ./slow >second 2>said </dev/null
    wait_until grep -q "another host" said
    touch go
    assert_exits 0 "$!"
    assert_exits 0 "$first_pid"
    assert_value runs ran
    assert_value second "$(<first)"
    run ttlfs ls "$B"
    assert_output --partial ./slow

    ttlfs "${shared[@]}" --dir "$B" --forget -- ./slow
    wait_until eval "! ttlfs ${shared[*]} --cached-only -- ./slow </dev/null"
}

@test "a shared run that is stopped holds up no other host" {
    start_hosts
    local -r command=(sh -c 'if mkdir first; then echo $$ >pid; exec sleep 600; fi 2>/dev/null; echo second')
    in_background ttlfs run --shared --ttl 1h --dir "$A" -- "${command[@]}"
    wait_until test -s pid
    kill -STOP "$!"
    background_pids+=("$(<pid)")
    run timeout 60 ttlfs run --shared --ttl 1h --dir "$B" -- "${command[@]}"
    assert_output second
}

@test "run --shared says so if the mount has no server" {
    run ttlfs run --shared --ttl 1h -- echo v
    assert_output --partial "stays on this host"
    run ttlfs run --shared --ttl 1h --cached-only -- echo v
    assert_output v
}

@test "under random use from three hosts, values are whole, recent and alive, and counts exact" {
    start_hosts
    mount_host "$T/c" size=16M
    timeout 170 hosts "${SEED:-1}" "$((${EFFORT:-1} * 600))" "$A" "$B" "$T/c"
}
