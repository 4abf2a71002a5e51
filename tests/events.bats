#!/usr/bin/env bats
# .ttlfs/events, and `ttlfs events`.
# shellcheck disable=SC2154 # watching.bash sets reader and stranger

load helpers
load watching

# assert_events LINE...: unmounts. The reader got just these, less their times.
assert_events() {
    finish_following || return
    assert_equal "$(cut -d' ' -f2- "$T/log")" "$(printf '%s\n' "$@")"
}

# script NAME BODY
script() {
    printf '#!/bin/sh\n%s\n' "$2" >"$T/$1"
    chmod +x "$T/$1"
}

# Makes more events than a reader's queue holds, quickly: each has a path of about 3,000 bytes.
flood() {
    local -r deep=$(printf '%0250d/' {1..12})
    mkdir -p "$M/$deep" && call make-keys "$M/$deep" 2000
}

@test "a line has the time, the cause and the path from the root" {
    enter_fs
    mkdir directory
    exec 7<.ttlfs/events
    start=$(now_ms)
    echo hello >"directory/a key"
    read -r -t 20 time cause path <&7
    assert_equal "$cause:$path" "set:directory/a key"
    assert_regex "$time" '^[0-9-]{10}T[0-9:]{8}\.[0-9]{3}Z$'
    assert [ "$(date -d "$time" +%s%3N)" -ge $((start - 1)) ]
}

@test "every cause is told, in order, and a rename as renamed and then set" {
    enter_fs size=1M
    follow cat "$M/.ttlfs/events"
    touch a b
    mv a c
    rm b
    set_ttl 0 c
    assert is_gone c
    put 400K x y z
    assert_events "set a" "set b" "renamed a" "set c" "deleted b" "expired c" \
        "set x" "set y" "evicted x" "set z"
}

@test "a key is set when its fill ends, and reading it is no event" {
    enter_fs
    follow cat "$M/.ttlfs/events"
    exec 7>slow
    echo part >&7
    touch quick
    exec 7>&-
    cat slow quick
    assert_events "set quick" "set slow"
}

@test "a reader gets nothing from before its open, and all readers get the rest" {
    enter_fs
    exec 7<.ttlfs/events
    touch early
    follow cat "$M/.ttlfs/events" 7<&-
    touch late
    assert_equal "$(timeout 20 head -2 <&7 | cut -d' ' -f3 | xargs)" "early late"
    exec 7<&-
    assert_events "set late"
}

@test "a blocked reader hears of an expiry with nobody touching the mount" {
    for mode in sample timer; do
        enter_fs "expiry=$mode,ttl=100ms"
        follow cat "$M/.ttlfs/events"
        echo hello >key
        wait_until logged "expired key"
        finish_following
    done
}

@test "a directory's date is told for it and for each name below" {
    enter_fs
    mkdir job
    touch job/key
    follow cat "$M/.ttlfs/events"
    set_expires +10ms job
    wait_until logged job/key
    assert_events "expired job" "expired job/key"
}

@test "a signal ends a blocked reader" {
    enter_fs
    follow cat "$M/.ttlfs/events"
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -TERM "$reader"
    assert_exits 143 "$reader"
}

@test "a stop and continue does not fail a blocked reader" {
    enter_fs
    follow sed -u "" "$M/.ttlfs/events"
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -STOP "$reader"
    wait_until grep -q '^State:.[DT]' "/proc/$reader/status"
    let_pass 50
    kill -CONT "$reader"
    touch key
    assert_events "set key"
}

@test "a kill ends a blocked reader that an earlier signal did not" {
    enter_fs
    follow cat "$M/.ttlfs/events"
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -STOP "$reader"
    wait_until grep -q '^State:.[DT]' "/proc/$reader/status"
    kill -KILL "$reader"
    assert_exits 137 "$reader"
}

@test "where the kernel limits how long a request may take, a blocked read ends before that" {
    make_namespace
    inside mount -t tmpfs none /proc/sys/fs
    inside sh -c 'mkdir /proc/sys/fs/fuse && echo 1 >/proc/sys/fs/fuse/default_request_timeout'
    inside ttlfs mount "$M"
    run inside sed "" "$M/.ttlfs/events"
    assert_output --partial "Interrupted system call"
}

@test "a read that is interrupted can be made again" {
    enter_fs
    follow dd if="$M/.ttlfs/events" bs=4096
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -USR1 "$reader"
    wait_until grep -q "0 records in" "$T/errors"
    touch key
    assert_events "set key"
}

@test "a read that may not block gets EAGAIN" {
    enter_fs
    assert_error EAGAIN timeout 20 dd if=.ttlfs/events iflag=nonblock
}

@test "poll says whether there is an event" {
    enter_fs
    exec 7<.ttlfs/events
    refute read -r -t 0 -u 7
    touch key
    wait_until read -r -t 0 -u 7
    read -r -u 7
    refute read -r -t 0 -u 7
}

@test "an event wakes a reader that sleeps in poll" {
    enter_fs
    # shellcheck disable=SC2016 # With a timeout, read waits in select.
    follow bash -c 'read -r -t 600 line <"$TTLFS_DIR/.ttlfs/events"; echo "$line"'
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    touch key
    wait_until logged "set key"
}

@test "a reader that stalls is told how many events it lost, and then gets new ones" {
    mount_fs
    exec 7<"$M/.ttlfs/events"
    flood
    timeout 20 sed '/Z lost /q' <&7 >log
    assert_equal $(($(grep -c ' set ' log) + $(sed -n 's/.*Z lost //p' log))) 2000
    touch "$M/later"
    assert_regex "$(timeout 20 head -1 <&7)" "Z set later$"
}

@test "SIGTERM to the daemon ends ttlfs events cleanly" {
    mount_fs
    follow ttlfs events
    touch "$M/key"
    wait_until logged "set key"
    wait_until grep -q '^State:.S' "/proc/$reader/status"
    kill -TERM "$(counter pid)"
    assert_exits 0 "$reader"
}

@test "another user can neither read events nor end them" {
    prepare_stranger
    mount_fs allow_other
    follow ttlfs events
    assert_error EACCES timeout 20 "${stranger[@]}" cat "$M/.ttlfs/events"
    assert_refused "only the owner" timeout 20 "${stranger[@]}" ttlfs events
    run -125 timeout 20 "${stranger[@]}" ttlfs umount
    touch "$M/key"
    assert_events "set key"
}

@test "ttlfs events prints each event as it happens, even into a file" {
    mount_fs
    follow ttlfs events "$M"
    touch "$M/key"
    wait_until logged "Z set key$"
}

@test "--cause picks causes, in a list or one by one" {
    enter_fs
    follow ttlfs events --cause deleted,evicted --cause renamed "$M"
    touch a
    mv a b
    rm b
    assert_events "renamed a" "deleted b"
}

@test "bad flags are refused in words" {
    mount_fs
    assert_refused "'gone' is not set, deleted" timeout 20 ttlfs events --cause set,gone
    assert_refused "'' is not" timeout 20 ttlfs events --cause ""
    assert_refused "exclude each other" timeout 20 ttlfs events --json --exec true
}

@test "--json prints an object a line" {
    mount_fs
    follow ttlfs events --json
    touch "$M/key"
    finish_following
    assert_regex "$(cat log)" '^\{"time":"[^"]+Z","cause":"set","path":"key"\}$'
}

@test "lost events are counted whatever --cause says" {
    mount_fs
    follow ttlfs events --json --cause expired
    kill -STOP "$reader"
    flood
    kill -CONT "$reader"
    finish_following
    assert_equal "$(jq -c '[.cause, .count > 0]' log)" '["lost",true]'
}

@test "--exec runs the command for each event, whatever it exits with" {
    mount_fs
    # shellcheck disable=SC2016
    script handler 'echo "$#:$1:$2"; exit 3'
    follow ttlfs events --exec ./handler
    touch "$M/a key"
    rm "$M/a key"
    finish_following
    assert_value log $'2:set:a key\n2:deleted:a key'
}

@test "--exec never passes a name that could be taken for an option" {
    mount_fs
    follow ttlfs events --exec echo
    touch "$M/-rf"
    finish_following
    assert_value log "set ./-rf"
}

@test "--exec takes a program, and not a line of shell" {
    mount_fs
    follow ttlfs events --exec "touch pwned; echo"
    touch "$M/key"
    assert_exits 127 "$reader"
    assert is_gone pwned
}

@test "a hostile name is one inert line, which printf %b turns back into the name" {
    mount_fs
    follow ttlfs events
    touch "${HOSTILE_NAMES[@]/#/$M/}"
    finish_following
    run -1 grep '[^[:print:]]' log
    mapfile -t lines <log
    for i in "${!HOSTILE_NAMES[@]}"; do
        assert_equal "$(printf %b "${lines[i]#*Z set }")" "${HOSTILE_NAMES[i]}"
    done
}

@test "a hostile name is a JSON string: itself, or if it is not UTF-8, its escaped form" {
    mount_fs
    follow ttlfs events --json
    touch "${HOSTILE_NAMES[@]/#/$M/}"
    finish_following
    run -1 grep '[^[:print:]]' log
    assert_equal "$(jq -r .path log)" \
        "$(printf '%s\n' "${HOSTILE_NAMES[@]/$'\xff\xc0'/'\xff\xc0'}")"
}

@test "a hostile name reaches --exec as one exact argument" {
    mount_fs
    # shellcheck disable=SC2016
    script handler 'printf "%s\0" "$2"'
    follow ttlfs events --exec ./handler
    touch "${HOSTILE_NAMES[@]/#/$M/}"
    finish_following
    cmp log <(printf '%s\0' "${HOSTILE_NAMES[@]}")
    assert is_gone pwned
}

@test "a hostile name is inert in ls" {
    mount_fs
    touch "${HOSTILE_NAMES[@]/#/$M/}"
    ttlfs ls >log
    assert_equal "$(wc -l <log)" "${#HOSTILE_NAMES[@]}"
    run -1 grep $'[^[:print:]\t]' log
    assert_equal "$(ttlfs ls --json | jq length)" "${#HOSTILE_NAMES[@]}"
}
