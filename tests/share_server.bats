#!/usr/bin/env bats
# share=: logging in to the server, and what happens when it is not well.
# shellcheck disable=SC2016,SC2034,SC2154 # serving.bash uses URL, and sets server_pid

load helpers
load serving

assert_eio() {
    assert_fails_with "Input/output error" "$@"
}

# make_certificate NAME SUBJECT_ALT_NAME
make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
        -addext "subjectAltName=$2" -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

@test "a bad URL or option fails the mount, in one line that has no password" {
    local -r mount=(ttlfs mount "$M" -o)
    assert_refused "must start with" "${mount[@]}" share=http://127.0.0.1
    assert_refused "port" "${mount[@]}" share=redis://127.0.0.1:0
    assert_refused "database" "${mount[@]}" share=redis://127.0.0.1/x
    assert_refused "absolute" "${mount[@]}" share=unix://relative
    assert_refused "password_file=" "${mount[@]}" share=redis://me:hunter2@127.0.0.1
    refute_output --partial hunter2
    assert_refused "needs share=" "${mount[@]}" prefix=p
    assert_refused "rediss://" "${mount[@]}" "share=unix://$T/s,ca_file=ca"
    for option in allow_other persist=db disk=dir idle=5; do
        assert_refused "${option%=*}" "${mount[@]}" "share=unix://$T/s,$option"
    done
    assert_refused "No such file" "${mount[@]}" "share=unix://$T/s"
    assert_refused "Connection refused" "${mount[@]}" "share=redis://127.0.0.1:$(free_port)"
    refute is_mounted
}

@test "a Redis Cluster is refused" {
    start_server --cluster-enabled yes --port "$(free_port)" --cluster-port "$(free_port)" --bind 127.0.0.1
    assert_refused "Redis Cluster" mount_host "$M"
}

@test "a server that talks nonsense, or without end, fails the mount" {
    URL=unix://$T/odd.sock
    for reply in 'b"HTTP/1.1 400\r\n"' 'b"*2000000000\r\n"' 'b"$2000000000\r\n" + bytes(9000000)' 'b":1\r\n"'; do
        rm -f odd.sock ready
        in_background python3 -c "import socket
server = socket.socket(socket.AF_UNIX); server.bind('odd.sock'); server.listen(); open('ready', 'w')
client = server.accept()[0]; client.recv(999); client.sendall($reply); client.recv(999)" 2>/dev/null
        wait_until test -e ready
        run -125 mount_host "$M"
        assert_output --regexp "malformed|too large|neither Redis"
    done
}

@test "a password comes from its file, and shows nowhere" {
    start_server --requirepass hunter2
    echo wrong >password
    assert_refused "needs a password" mount_host "$M"
    assert_refused "refuses the user or the password" mount_host "$M" password_file=password
    assert_refused "cannot read password_file" mount_host "$M" password_file=absent
    echo hunter2 >password
    mount_host "$M" password_file=password
    ttlfs set "$M/k" v
    assert_equal "$(REDISCLI_AUTH=hunter2 redis get ttlfs:k)" v
    run -1 grep -r hunter2 "/proc/$(counter pid)/cmdline" /proc/mounts "$M/.ttlfs/stats" "$HOME"
}

@test "an ACL user needs only the rights that the manual lists" {
    start_server
    password=secret eval "$(sed -n '/^redis-cli ACL/,/[^\]$/{s/^redis-cli/redis/;p}' "$ROOT/docs/sharing.md")"
    echo secret >password
    URL=unix://team@$T/redis.sock
    assert_refused "prefix's keys" mount_host "$M" password_file=password,prefix=other:
    redis acl log reset
    mount_host "$M" password_file=password
    mount_host "$T/b" password_file=password
    mkdir "$M/d"
    set_ttl 100 "$M/d"
    put 3M "$M/d/large"
    mv "$M/d/large" "$M/d/moved"
    cmp "$T/b/d/moved" <(head -c 3M /dev/zero)
    ttlfs incr "$M/d/n"
    ttlfs set --nx --ttl never "$M/d/k" -- echo v
    rm -r "$M/d"
    assert_equal "$(redis acl log | grep -A1 -x object | grep -vE '^(object|--|config.*)$')" ""
}

@test "TLS works with a trusted certificate for the host, and with no other" {
    local -r port=$(free_port)
    make_certificate good IP:127.0.0.1
    make_certificate other IP:127.0.0.1
    start_server --tls-port "$port" --bind 127.0.0.1 --tls-cert-file good.pem --tls-key-file good.key \
        --tls-auth-clients no
    URL=rediss://127.0.0.1:$port
    assert_refused "certificate is not trusted" mount_host "$M"
    assert_refused "certificate is not trusted" mount_host "$M" ca_file=other.pem
    assert_refused "no certificate" mount_host "$M" ca_file=good.key
    URL=rediss://localhost:$port assert_refused "hostname mismatch" mount_host "$M" ca_file=good.pem
    URL=redis://127.0.0.1:$port assert_refused "rediss://" mount_host "$M"
    mount_host "$M" ca_file=good.pem
    mount_host "$T/b" ca_file=good.pem
    head -c 5M /dev/urandom >value
    ttlfs set "$M/k" <value
    cmp value "$T/b/k"
}

@test "a silent server gives EIO for copies and for absent keys, and fails a mount" {
    start_hosts
    ttlfs set "$A/k" old
    exec 7>"$A/unsent"
    kill -STOP "$server_pid"
    assert_eio cat "$A/absent"
    assert_eio cat "$A/k"
    assert_eio ls "$A"
    assert_eio write new "$A/k"
    assert_equal "$(counter share_connected)" 0
    run ttlfs stats "$A"
    assert_output --partial "away: it does not answer"
    echo v >&7
    exec 7>&-
    wait_until counter_is share_unpublished 1
    assert_refused "does not answer" mount_host "$T/c"

    kill -CONT "$server_pid"
    wait_until holds "$A/k" old
    assert is_gone "$A/unsent"
}

@test "a mount recovers when its server is killed and starts again empty, or is flushed" {
    start_hosts
    ttlfs set "$A/d/k" v
    kill_server
    wait_until counter_is share_connected 0
    assert_eio cat "$A/d/k"
    assert_eio ttlfs incr "$A/n"
    assert_equal "$(ttlfs run --ttl 1h -- echo ran)" ran
    run -0 ttlfs run --shared --ttl 1h -- echo ran
    assert_line ran
    assert_output --partial "not cached"
    run -0 ttlfs run --dir "$A/d" --ttl 1h -- echo ran
    assert_line ran
    assert_output --partial "not cached"
    start_server
    wait_until counter_is share_connected 1
    assert_error ENOENT cat "$A/d/k"

    ttlfs set "$A/k" again
    wait_until holds "$B/k" again
    redis flushall
    wait_until is_gone "$A/k"
    wait_until is_gone "$B/k"
}

@test "a change made while either connection was down is not missed" {
    start_hosts
    for type in pubsub normal; do
        ttlfs set "$A/k" before
        redis <<<$'multi\nclient kill type '"$type"$'\nset ttlfs:k '"$type"$'\nexec'
        wait_until holds "$A/k" "$type"
    done
}

@test "a change of very many keys at once, as when they expire together, costs no mount its link" {
    start_hosts
    ttlfs set "$A/1" old
    assert_value "$A/1" old
    redis eval "for i = 1, 20000 do redis.call('set', 'ttlfs:' .. i, 'new') end" 0
    wait_until holds "$A/1" new
    assert_equal "$(counter share_disconnects)" 0
}

@test "umount says so if a value could not be published" {
    start_hosts
    exec 7>"$A/k"
    echo v >&7
    kill -STOP "$server_pid"
    exec 7>&-
    run -0 unmount_fs
    assert_output --partial "could not publish 1 of the values"
    run -0 timeout 40 ttlfs umount "$B"
    assert_output ""
}

@test "a full server refuses values, which are then not served, and still lets keys be read and removed" {
    start_hosts --maxmemory-policy noeviction
    ttlfs set "$A/k" old
    redis config set maxmemory 1
    assert_refused "No space left" ttlfs set "$A/k" new
    assert_error ENOSPC dd if=/dev/zero of="$A/k" bs=1M count=2 conv=fsync
    echo new >"$A/k"
    wait_until counter_is share_unpublished 2
    assert_value "$A/k" old
    assert_value "$B/k" old
    assert_names "$B" k
    rm "$B/k"
}

@test "a server that evicts takes keys from every host, and spares a directory that is in use" {
    start_hosts --maxmemory 6mb --maxmemory-policy allkeys-lru
    mkdir "$A/d"
    set_ttl 1000 "$A/d"
    for i in {1..200}; do put 50K "$A/d/$i"; done
    # Any client's buffers can make the server evict, so it must have stopped before the last write.
    exec 7>"$A/d/last"
    redis config set maxmemory 0
    exec 7>&-
    sync "$A"
    assert [ "$(redis dbsize)" -lt 200 ]
    for i in {1..200}; do
        redis_says 1 exists "ttlfs:d/$i" || wait_until is_gone "$A/d/$i"
    done
    assert_equal "$(redis get ttlfs:d/)" 1000
}

@test "a replica can be read and not written, and serves in full once it takes the primary's place" {
    local -r port=$(free_port)
    start_hosts --port "$port" --bind 127.0.0.1 --repl-diskless-sync-delay 0
    mkdir replica
    in_background "${REDIS_SERVER:-redis-server}" --port 0 --unixsocket "$T/replica.sock" --save '' \
        --dir "$T/replica" --logfile log --replicaof 127.0.0.1 "$port"
    ttlfs set --ttl 100 "$A/k" v
    wait_until eval "[[ \$(redis-cli -s '$T/replica.sock' get ttlfs:k 2>&1) == v ]]"
    URL=unix://$T/replica.sock mount_host "$T/c"
    assert_refused "Read-only file system" ttlfs set "$T/c/k" new
    # After each refusal the mount connects again, in case the address now leads to a primary.
    M=$T/c wait_until counter_is share_connected 1
    assert_error EROFS rm "$T/c/k"
    M=$T/c wait_until counter_is share_connected 1
    assert_value "$T/c/k" v

    kill_server
    redis-cli -s "$T/replica.sock" replicaof no one
    ln -sf replica.sock redis.sock
    wait_until ttlfs set "$A/k" new
    wait_until holds "$B/k" new
    wait_until holds "$T/c/k" new
    assert_ttl "$B/k" 100
}

@test "a host that is killed loses its locks, and publishes no half of a value" {
    start_hosts
    in_background ttlfs set --nx "$B/k" -- sh -c "echo \$\$ >'$T/runner'; exec sleep 600"
    wait_until test -s runner
    exec 7>"$B/half"
    echo half >&7
    kill -KILL "$(M=$B counter pid)" "$(<runner)"
    exec 7>&-
    fusermount3 -uz "$B"
    local -r left=$(redis pttl ttlfs:.ttlfs/locked/k)
    assert [ "$left" -gt 0 -a "$left" -le 10000 ]
    redis pexpire ttlfs:.ttlfs/locked/k 200
    timeout 60 ttlfs set --nx "$A/k" -- echo mine
    assert_value "$A/k" mine
    assert is_gone "$A/half"
}
