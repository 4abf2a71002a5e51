#!/usr/bin/env bats
# Plain > and cat: no reader gets half a value.
# shellcheck disable=SC2016 # the inner shells expand these

load helpers
load persisting

SHELLS=(bash dash zsh "busybox sh")

# in_shell SHELL SCRIPT [ARGUMENTS...]
in_shell() {
    # shellcheck disable=SC2086 # busybox is two words
    timeout 60 $1 -c "$2" sh "${@:3}"
}

# redirect NAME [PATH [SHELL]]: starts `cmd > PATH` as $!. cmd prints "NAME-1" at once, and
# "NAME-2" and ends once `finish NAME` is called.
redirect() {
    local -r command="echo $1-1; : >'$T/$1.began'; until [ -e '$T/$1.go' ]; do sleep 0.01; done; echo $1-2"
    # shellcheck disable=SC2086
    in_background ${3:-bash} -c '{ eval "$1"; } >"$2"' sh "$command" "${2:-$M/key}"
    wait_until test -e "$T/$1.began"
}

finish() {
    touch "$T/$1.go"
}

# is_opening PID: it has been waiting in an open for longer than any brief wait.
is_opening() {
    grep -qs "request_wait_answer" "/proc/$1/wchan" && let_pass 150 &&
        grep -qs "request_wait_answer" "/proc/$1/wchan"
}

# start_reader COMMAND...: starts it as $reader, with its output in $T/read, and sees it wait.
start_reader() {
    in_background env --default-signal "$@" >"$T/read" 2>"$T/errors"
    reader=$!
    wait_until is_opening "$reader"
}

# assert_read LINE...: the reader ends well, with just these.
assert_read() {
    assert_exits 0 "$reader" && assert_value "$T/read" "$(printf '%s\n' "$@")"
}

# assert_at_once TEXT COMMAND...: with fill_wait at its default, a wait would outlast the timeout.
assert_at_once() {
    run timeout 15 "${@:2}"
    assert_success
    assert_output "$1"
}

@test "a reader waits for the end of a redirect, from any shell" {
    mount_fs
    for shell in "${SHELLS[@]}"; do
        redirect "${shell%% *}" "$M/key" "$shell"
        start_reader cat "$M/key"
        finish "${shell%% *}"
        assert_read "${shell%% *}"-{1,2}
    done
}

@test "cp, sendfile, mmap and Python all get the whole value" {
    mount_fs
    readers=(
        'cp "$1" /dev/stdout'
        'busybox cat "$1"'
        'call map-read "$1"'
        'python3 -c "import sys; sys.stdout.write(open(sys.argv[1]).read())" "$1"'
    )
    for i in "${!readers[@]}"; do
        redirect "v$i"
        start_reader sh -c "exec ${readers[i]}" sh "$M/key"
        finish "v$i"
        assert_read "v$i"-{1,2}
    done
}

# Each prints the values that it read which nobody wrote.
race_quick_writers() {
    in_shell "$1" '
        echo a >"$1"
        write() { i=0; while [ $((i += 1)) -le 300 ]; do echo "$2" >"$1"; done; }
        check() {
            i=0
            while [ $((i += 1)) -le 300 ]; do
                read -r value <"$1" && case $value in a | bbbbbbbb) ;; *) false ;; esac || echo "bad: $value"
            done
        }
        write "$1" a & check "$1" & check "$1" &
        write "$1" bbbbbbbb
        wait' "$M/key"
}

@test "quick writers and readers take turns, in any shell" {
    mount_fs
    for shell in "${SHELLS[@]}"; do
        run race_quick_writers "$shell"
        assert_success
        assert_output ""
    done
}

@test "quick writers and readers take turns from C, with read, mmap and sendfile" {
    mount_fs
    timeout 120 race "$M" turns 600
}

@test "quick writers take turns at bringing an expired key back" {
    mount_fs ttl=1ms
    mkfifo silent
    run in_shell bash '
        exec 5<>silent
        write() {
            while ((SECONDS < 15)); do
                { echo "$2"; echo "$2"; } >"$1"
                read -rt "0.00$((RANDOM % 3))$((RANDOM % 9 + 1))" -u5
            done
        }
        check() {
            while ((SECONDS < 15)); do
                mapfile -t lines 2>/dev/null <"$1" || continue
                [[ ${#lines[@]} == 2 && ${lines[0]} == "${lines[1]}" ]] || echo "bad: ${lines[*]}"
            done
        }
        for key in "$1"/{1,2,3}; do
            for value in a bbbb cccccccc dddddddddddddddd; do write "$key" "$value" & done
            check "$key" & check "$key" &
        done
        wait' "$M"
    assert_success
    assert_output ""
}

race_to_cache() {
    in_shell "$1" '
        slow() { echo first; sleep 0.02; echo second; }
        use() {
            i=0
            while [ $((i += 1)) -le 8 ]; do
                if value=$(cat "$1" 2>/dev/null); then
                    [ "$value" = "$(printf "first\nsecond")" ] || echo "bad: $value"
                    rm -f "$1"
                else
                    slow >"$1"
                fi
            done
        }
        use "$1" & use "$1" & use "$1" & use "$1" &
        wait' "$M/key"
}

@test "scripts that race on 'cat k || slow > k' never take half a value for a hit" {
    for options in expiry={sample,timer,lazy},ttl=30ms "persist=$T/db"; do
        mount_fs "$options"
        for shell in "${SHELLS[@]}"; do
            run race_to_cache "$shell"
            assert_success
            assert_output ""
        done
        unmount_fs
    done
}

@test "a reader of a redirect that ran out of room gets an error" {
    for policy in allkeys-lru noeviction; do
        mount_fs "size=1M,policy=$policy"
        in_background bash -c '{ : >"$1.began"; until [ -e "$1.go" ]; do sleep 0.01; done
            head -c 2M /dev/zero 2>/dev/null; } >"$2"' sh "$T/$policy" "$M/key"
        wait_until test -e "$T/$policy.began"
        start_reader cat "$M/key"
        finish "$policy"
        assert_exits 1 "$reader"
        assert_value "$T/read" ""
        unmount_fs
    done
}

@test "nobody waits for a redirect of its own, an ancestor's, or one that it feeds" {
    enter_fs
    echo hello >a
    for shell in "${SHELLS[@]}"; do
        for script in 'sha256sum * >out' '{ sleep 0.15; cat * >/dev/null; } >out' \
            '{ sleep 0.15; read -r line <out; } >out' '{ sleep 0.15; cat *; } | sort >out' \
            'sh -c "sleep 0.15; exec cat *" | tr a-z A-Z | uniq | sort >out' \
            'sleep 0.15 | for f in out a; do cat; wc "$f" >/dev/null; done | sort >out' \
            'sh -c "sleep 0.15; find . -type f -exec cat {} +" | (cat; cat) | sort >out'; do
            # shellcheck disable=SC2086
            run timeout 15 $shell -c "$script"
            [[ $status != 124 ]] || fail "$shell waited in: $script"
        done
    done
    assert_at_once "" bash -c 'sort <(sleep 0.15; cat out) >out'
}

@test "overlapping redirects that read their own file do not wait for each other" {
    enter_fs
    writers=()
    for name in a b c; do
        in_background bash -c '{ echo "$1"; : >"$2/$1.began"
            until [ -e "$2/it.go" ]; do sleep 0.01; done; cat key >/dev/null; echo "$1"; } >key' \
            sh "$name" "$T"
        writers+=("$!")
        wait_until test -e "$T/$name.began"
    done
    finish it
    for pid in "${writers[@]}"; do
        assert_exits 0 "$pid"
    done
    assert_regex "$(xargs <key)" '^(a a|b b|c c)$'
}

@test "a crowd of readers amid overlapping redirects all get whole values" {
    enter_fs
    echo "0 0" >key
    run in_shell bash '
        for i in $(seq 12); do
            { printf "$i "; sleep 1.3; echo "$i"; } >key &
            for _ in 1 2 3 4 5; do
                { value=$(cat key) && [ "${value% *} ${value% *}" = "$value" ] || echo "bad: $value"; } &
            done
            sleep 0.12
        done
        wait'
    assert_success
    assert_output ""
}

@test "redirects that read each other's files do not wait for ever, but those in a chain do wait" {
    enter_fs
    assert_at_once "" sh -c 'touch a b c; for pair in "a b" "b c" "c a"; do
        set -- $pair; { sleep 0.1; cat "$1"; } | wc >"$2" & done; wait'

    redirect first a
    in_background sh -c 'exec cat a >b'
    wait_until is_opening "$!"
    start_reader cat b
    let_pass 1000
    finish first
    assert_read first-1 first-2
}

@test "a job that the writer's shell had started before does wait" {
    mount_fs
    in_background bash -c '
        (until [ -e "$1/began" ]; do sleep 0.01; done; exec cat "$2" >"$1/read") &
        echo $! >"$1/pid"; sleep 0.05
        { echo 1; : >"$1/began"; until [ -e "$1/it.go" ]; do sleep 0.01; done; echo 2; } >"$2"
        wait' sh "$T" "$M/key"
    writer=$!
    wait_until test -e "$T/began"
    wait_until is_opening "$(<"$T/pid")"
    finish it
    assert_exits 0 "$writer"
    assert_value "$T/read" $'1\n2'
}

@test "an open with O_NONBLOCK does not wait, and nor does stat" {
    enter_fs
    redirect a
    assert_at_once a-1 dd if=key iflag=nonblock status=none
    assert_at_once 4 stat -c %s key
}

@test "a log can be read at once: with >>, with 2>&1, or through tee" {
    enter_fs
    for form in '>>"$1"' '>"$1" 2>&1' '| tee "$1" >/dev/null'; do
        log=$((++count))
        in_background sh -c "{ echo line; until [ -e '$T/it.go' ]; do sleep 0.02; done; } $form" sh "$log"
        wait_until test -s "$log"
        assert_at_once line cat "$log"
    done
    finish it
}

# The shell is held up between the two steps of `> log 2>&1`. On a busy machine it may be too long.
reads_slowly_opened_log() {
    local -r log=$1
    in_background bash -c 'exec >"$1"; sleep 0.04; exec 2>&1; echo line; exec sleep 100' sh "$log"
    wait_until test -s "$log"
    [[ $(timeout 3 cat "$log") == line ]]
}

@test "a log is not taken for a redirect when its shell is slow to get to 2>&1" {
    enter_fs
    reads_slowly_opened_log a || reads_slowly_opened_log b || reads_slowly_opened_log c
}

@test "fill_wait=0 turns waiting off, and frees those who wait" {
    mount_fs
    redirect a
    start_reader cat "$M/key"
    ttlfs config fill_wait=0
    assert_read a-1
    assert_at_once a-1 cat "$M/key"
}

@test "past fill_wait a redirect reads as a log, or gets EAGAIN while it is empty" {
    enter_fs fill_wait=300ms
    redirect a
    assert_at_once a-1 cat key
    in_background sh -c 'exec sleep 100 >empty'
    wait_until test -e empty
    assert_error EAGAIN timeout 15 cat empty
}

@test "of overlapping redirects, the last to close wins, whole" {
    enter_fs
    for order in "a b c" "c b a" "b c a" "c a b"; do
        rm -f "$T"/?.*
        declare -A pids=()
        for name in a b c; do
            redirect "$name"
            pids[$name]=$!
        done
        start_reader cat key
        for name in $order; do
            finish "$name"
            assert_exits 0 "${pids[$name]}"
        done
        assert_read "$name"-{1,2}
        assert_equal "$(stat -c %s key) $(busybox cat key | xargs)" "8 $name-1 $name-2"
    done
}

# long_value_wins READER...: it waits while a short value is overtaken by a long one.
long_value_wins() {
    rm -f "$T"/*.go "$T/began"
    in_background bash -c '{ seq 30000; : >"$1/began"
        until [ -e "$1/it.go" ]; do sleep 0.01; done; } >key' sh "$T"
    wait_until test -e "$T/began"
    sh -c 'echo short >key'
    start_reader "$@" key
    finish it
    assert_exits 0 "$reader"
    seq 30000 | cmp - "$T/read"
}

@test "the winner of an overlap has its own size, for sendfile and mmap too" {
    enter_fs
    long_value_wins busybox cat
    long_value_wins call map-read
    exec 7<key
    long_value_wins busybox cat
    long_value_wins call map-read
}

@test "a reader is served although overlapping redirects never cease" {
    enter_fs
    redirect a
    start_reader cat key
    redirect b
    finish a
    assert_read a-1 a-2
}

@test "a reader that must look the size up again does not wait again" {
    enter_fs
    echo old >key
    exec 7<key
    redirect a
    start_reader busybox cat key
    redirect b
    finish a
    assert_read a-1 a-2
}

@test "a reader that outwaits two values which both vanish is told that there is none" {
    enter_fs size=1M
    redirect a
    start_reader cat key
    set_expires "$(date -u -d '+0.3 seconds' +%FT%T.%3NZ)" key
    wait_until is_gone key
    in_background bash -c '{ : >"$1.began"; until [ -e "$1.go" ]; do sleep 0.01; done
        head -c 2M /dev/zero 2>/dev/null; } >key' sh "$T/b"
    wait_until test -e "$T/b.began"
    finish a
    let_pass 1500
    finish b
    assert_exits 1 "$reader"
    assert_value "$T/errors" "cat: key: No such file or directory"
}

@test "readers that never wait cannot keep a later redirect's value from its place" {
    enter_fs
    redirect a
    first=$!
    redirect b
    second=$!
    finish a
    assert_exits 0 "$first"
    in_background python3 -c 'if True:
        import os, sys
        held = os.open("key", os.O_NONBLOCK)
        open(sys.argv[1], "w").close()
        while True:
            old, held = held, os.open("key", os.O_NONBLOCK)
            os.close(old)' "$T/polling"
    wait_until test -e "$T/polling"
    finish b
    assert_exits 0 "$second"
    assert_at_once $'b-1\nb-2' cat key
}

@test "an overtaken redirect that writes through the page cache does not hang the mount" {
    enter_fs
    echo old >key
    exec 7<key # A writer that finds a reader there does not bypass the cache.
    in_background sh -c 'exec "$@" >key' sh python3 -c 'if True:
        import os, sys
        open(sys.argv[1], "w").close()
        while True:
            os.pwrite(1, b"x", 1)' "$T/began" 7<&-
    wait_until test -e "$T/began"
    exec 7<&-
    in_background sh -c 'for i in $(seq 300); do echo later >key; done'
    assert_exits 0 "$!"
}

@test "a later redirect that runs out of room leaves the earlier one's value" {
    enter_fs size=1M
    redirect a
    first=$!
    in_background bash -c '{ : >"$1.began"; until [ -e "$1.go" ]; do sleep 0.01; done
        head -c 2M /dev/zero 2>/dev/null; } >key' sh "$T/b"
    second=$!
    wait_until test -e "$T/b.began"
    finish a
    assert_exits 0 "$first"
    finish b
    assert_exits 1 "$second"
    assert_value key $'a-1\na-2'
}

@test "the winner of an overlap is saved, gets its TTL, and leaves no memory behind" {
    mount_persistent ttl=100
    echo old >"$M/key"
    sync "$M"
    used=$(counter used_bytes)
    redirect a
    first=$!
    redirect b
    second=$!
    finish a
    assert_exits 0 "$first"
    start=$(now_ms)
    finish b
    assert_exits 0 "$second"
    assert_deadline "$M/key" 100000 "$start"
    assert counter_is used_bytes "$used"
    sync "$M"
    crash_and_remount
    assert_value "$M/key" $'b-1\nb-2'
}

@test "a log that began during a redirect comes to be seen while it is still open" {
    enter_fs
    redirect a
    first=$!
    in_background sh -c 'exec >key 2>&1; echo logged; exec sleep 100'
    wait_until sh -c 'dd if=key iflag=nonblock status=none | grep -q logged'
    kill "$first"
    assert_at_once logged cat key
}

@test "a write through /dev/stderr or /dev/stdout leaves what it leaves on any other filesystem" {
    mount_fs
    for shell in "${SHELLS[@]}"; do
        for script in '{ echo aaaaaaaaa; sleep 0.12; echo warn >/dev/stderr; echo b; } >"$1" 2>&1' \
            '{ echo aaaaaaaaa; sleep 0.12; sh -c "echo out >/dev/stdout"; echo b; } >"$1"'; do
            in_shell "$shell" "$script" "$T/plain"
            in_shell "$shell" "$script" "$M/key"
            cmp "$T/plain" "$M/key"
        done
    done
}

@test "a lock file with a pid in it neither stalls nor lets two in" {
    enter_fs
    in_background sh -c 'exec 9>lock; flock 9; echo $$ >&9; : >"$1"; exec sleep 100' sh "$T/locked"
    holder=$!
    wait_until test -e "$T/locked"
    assert_at_once "$holder" cat lock
    assert_at_once "" sh -c 'for i in $(seq 300); do (flock -n 9 && echo in) 9>lock & done; wait'
}

@test "Ctrl-C, a kill and timeout end a wait" {
    mount_fs
    redirect a
    for signal in INT TERM KILL; do
        start_reader cat "$M/key"
        kill "-$signal" "$reader"
        assert_exits $((128 + $(kill -l "$signal"))) "$reader"
    done
    run -124 timeout 0.3 cat "$M/key"
}

@test "harmless signals, and a stop and continue, do not fail a wait" {
    mount_fs
    redirect a
    start_reader call read-amid-signals "$M/key"
    for signal in CHLD WINCH URG STOP CONT; do
        kill "-$signal" "$reader"
        let_pass 30
    done
    finish a
    assert_read a-1 a-2
}

@test "a daemon that is stopped or killed, or a forced unmount, fails those who wait" {
    need_root
    for ending in 'kill -TERM "$1"' 'kill -KILL "$1"' 'umount -fl "$2"'; do
        mount_fs
        rm -f "$T"/a.*
        redirect a
        start_reader cat "$M/key"
        daemon=$(counter pid)
        sh -c "$ending" sh "$daemon" "$M"
        assert_exits 1 "$reader"
        assert_value "$T/read" ""
        stop_background
        wait_until has_exited "$daemon"
    done
    mount_fs
}

@test "a child that outlives the opener delays neither readers nor the TTL" {
    enter_fs ttl=1,expiry=timer
    start=$(now_ms)
    bash -c 'sh -c "echo token; sleep 100 & echo \$! >\"\$0\"" "$1" >key; :' sh "$T/child" 3>&-
    background_pids+=("$(<"$T/child")")
    assert_at_once token cat key
    wait_until is_gone key
    assert clock_is_past $((start + 1000))
}

@test "after 30 s of silence the TTL counts from the last write, unless the file is empty" {
    enter_fs ttl=100
    start=$(now_ms)
    exec 7>silent 8>resumed 9>empty
    echo v >&7
    echo v >&8
    written=$(now_ms)
    let_pass 15000
    let_pass 15600
    deadline=$(deadline_ms silent)
    ((deadline >= start + 99999 && deadline <= written + 100001))
    start=$(now_ms)
    assert_deadline empty 100000 "$start"
    echo more >&8
    let_pass 5
    start=$(now_ms)
    exec 8>&-
    assert_deadline resumed 100000 "$start"
}

@test "wait --present waits for the end of a fill" {
    mount_fs
    redirect a
    run -1 ttlfs wait --present --timeout 100ms "$M/key"
    finish a
    ttlfs wait --present --timeout 15 "$M/key"
    assert_value "$M/key" $'a-1\na-2'
}

@test "a caller in another pid namespace gets only the brief waits" {
    mount_in_pid_namespace
    redirect a
    assert_at_once a-1 cat "$M/key"
    finish a
    wait_until umount "$M"
}
