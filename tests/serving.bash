# shellcheck shell=bash
# For suites of share=: a real server, and mounts of it that stand for hosts. $REDIS_SERVER names
# another server to test against, such as valkey-server.

# start_server [OPTION...]: on the socket $T/redis.sock, which $URL names. Its pid is $server_pid.
start_server() {
    URL=unix://$T/redis.sock
    in_background "${REDIS_SERVER:-redis-server}" --port 0 --unixsocket "$T/redis.sock" --dir "$T" \
        --save '' --logfile "$T/redis.log" "$@"
    server_pid=$!
    wait_until server_answers
}

server_answers() {
    [[ $(redis ping 2>&1) =~ PONG|NOAUTH ]]
}

kill_server() {
    kill -KILL "$server_pid"
    wait "$server_pid" 2>/dev/null || true
}

redis() {
    timeout 20 redis-cli -s "$T/redis.sock" "$@"
}

# redis_says TEXT COMMAND...
redis_says() {
    [[ $(redis "${@:2}") == "$1" ]]
}

# A port of the loopback that nothing listens on.
free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# mount_host DIR [OPTIONS]
mount_host() {
    timeout 20 ttlfs mount "$1" -o "share=$URL,${2:-}"
}

# start_hosts [SERVER_OPTION...]: a server, with the mounts $A, which is $M, and $B.
start_hosts() {
    A=$M B=$T/b
    start_server "$@" && mount_host "$A" && mount_host "$B"
}

# holds PATH TEXT
holds() {
    [[ $(cat "$1" 2>/dev/null) == "$2" ]]
}

# lists DIR [NAME...]
lists() {
    local names
    names=$(ls -A "$1") && [[ ${names//$'\n'/ } == "${*:2}" ]]
}

# assert_fails_with TEXT COMMAND...
# shellcheck disable=SC2154 # run sets status and output
assert_fails_with() {
    run "${@:2}"
    [[ $status != 0 && $output == *"$1"* ]] || fail "expected '$1' from '${*:2}', got $status: $output"
}

# write TEXT PATH: as `echo TEXT > PATH`, for where a command is needed.
write() {
    echo "$1" >"$2"
}
