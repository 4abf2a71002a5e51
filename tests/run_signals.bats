#!/usr/bin/env bats
# ttlfs run: signals, readers that leave, and children that stay.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# press_ctrl_c_during COMMAND: once a program has started. The terminal's text goes to `screen`.
press_ctrl_c_during() {
    { wait_until runs_are 1 && printf '\3' && wait_until test -e over; } |
        { on_terminal "$1" >screen || true; touch over; }
}

# Descriptor 7 becomes the reader of `fifo`, and never reads.
stall_reader() {
    mkfifo fifo
    exec 7<>fifo
}

is_blocked_in_writing() {
    grep -q pipe_w "/proc/$1/wchan"
}

@test "Ctrl-C ends the command and the loop around it, and nothing is stored" {
    prepare
    press_ctrl_c_during 'for i in 1 2; do ttlfs run --ttl 1h --cache-failures 1h ./slow; done'
    assert_runs 1
    wait_until has_exited "$(pid_of_run 1)"
    assert_nothing_stored
}

@test "nothing is stored after Ctrl-C, even if the command traps it and exits 0" {
    prepare
    program traps 'await go' 'trap "echo trapped; exit 0" INT'
    press_ctrl_c_during 'trap : INT; ttlfs run --ttl 1h ./traps; echo "status $?"'
    assert grep -q trapped screen
    assert grep -q 'status 0' screen
    assert_nothing_stored
}

@test "nothing is stored after a signal that the caller ignores and the command catches" {
    prepare
    program traps 'await go' 'trap "exit 0" INT'
    in_background env --ignore-signal=INT ttlfs run --ttl 1h env --default-signal ./traps
    wait_until runs_are 1
    kill -INT $! "$(pid_of_run 1)"
    assert_exits 0 $!
    assert_nothing_stored
}

@test "a signal that the caller ignores is ignored by the command" {
    prepare
    in_background env --ignore-signal=HUP ttlfs run --ttl 1h ./slow >out
    wait_until runs_are 1
    kill -HUP $! "$(pid_of_run 1)"
    touch go
    assert_exits 0 $!
    assert_value out 1
}

@test "signals reach the command, and nothing is stored" {
    prepare
    program traps 'await go' 'trap "echo $1; exit 0" "$1"'
    count=0
    for signal in HUP INT QUIT TERM USR1 USR2 ALRM; do
        start out run --ttl 1h ./traps "$signal"
        wait_until runs_are $((++count))
        kill -s "$signal" $!
        assert_exits 0 $!
        assert_value out "$signal"
    done
    assert_nothing_stored
}

@test "a command that dies by a signal is not stored, even with --cache-failures" {
    prepare
    run -143 cached --cache-failures 1h sh -c 'echo half; kill -TERM $$'
    assert_nothing_stored
}

@test "kill -9 takes the command along, and leaves no litter" {
    prepare
    start out run --ttl 1h ./slow
    wait_until runs_are 1
    kill -KILL $!
    wait_until has_exited "$(pid_of_run 1)"
    lists_nothing() {
        [[ -z $(ttlfs ls) ]]
    }
    wait_until lists_nothing # The daemon hears of a close a moment after it.
    run -1 cached false # In a plain directory, it is the next miss that clears up.
    wait_until staging_is_empty
    assert_nothing_stored
}

@test "a signal ends a waiter, and leaves the runner alone" {
    prepare
    start out run --ttl 1h ./slow
    wait_until runs_are 1
    start out run --ttl 1h ./slow
    wait_until waiters_are 1
    kill $!
    assert_exits 143 $!
    touch go
    wait_until stored_is 1 ./slow
}

@test "a signal ends a run whose reader has stalled, with both streams waiting" {
    prepare
    stall_reader
    program floods 'await go; echo more >&2; touch ready; exec yes' 'head -c 100K /dev/zero'
    in_background sh -c 'exec ttlfs run --ttl 1h ./floods >fifo 2>&1'
    wait_until is_blocked_in_writing $!
    touch go
    wait_until test -e ready
    kill $!
    assert_exits 143 $!
}

@test "a signal that the command survives loses no output to a slow reader" {
    prepare
    stall_reader
    program survives 'head -c 100K /dev/zero; touch ready; await go' 'trap "touch go" USR1'
    start fifo run --ttl 1h ./survives
    runner=$!
    wait_until test -e ready
    kill -USR1 "$runner"
    wait_until has_exited "$(pid_of_run 1)"
    assert_equal "$(timeout 20 head -c 100K <&7 | wc -c)" 102400
    assert_exits 0 "$runner"
}

@test "| head ends a miss quietly, and nothing is stored" {
    prepare
    assert_prints y bash -c 'timeout 60 ttlfs run --ttl 1h --cache-failures 1h yes | head -1'
    assert_nothing_stored
}

@test "nothing is stored after | head, even if the command exits 0" {
    prepare
    cached sh -c 'seq 1000000; exit 0' | head -1
    assert_nothing_stored
}

@test "| head ends a hit quietly, and the entry stays" {
    prepare
    cached seq 200000 >expected
    assert_prints 1 bash -c 'ttlfs run --ttl 1h seq 200000 | head -1'
    cached --cached-only seq 200000 | cmp - expected
}

@test "output that cannot be written is an error, on a miss and on a hit" {
    prepare
    assert_refused "No space" sh -c 'ttlfs run --ttl 1h ./count >/dev/full'
    assert_nothing_stored
    cached ./count
    assert_refused "No space" sh -c 'ttlfs run --ttl 1h ./count >/dev/full'
}

@test "closed standard descriptors do not damage the entry" {
    prepare
    ttlfs run --ttl 1h ./count <&- >&- 2>&-
    assert_prints 1 cached ./count
}

@test "a child left in the background holds up neither the caller nor the next run" {
    prepare
    program leaves 'await go & echo "$n"'
    assert_prints 1 cached ./leaves 3>&-
    assert_prints 1 cached ./leaves
    assert_prints 2 cached --force ./leaves 3>&-
}

@test "--timeout ends the command and what it started, and nothing is stored" {
    prepare
    times_out_once_started() {
        : >runs
        run -124 cached --timeout 200ms --cache-failures 1h sh -c '(./slow &); ./slow; exit 0' 3>&-
        runs_are 2
    }
    wait_until times_out_once_started
    while read -r pid; do
        wait_until has_exited "$pid"
    done <runs
    assert_nothing_stored
    wait_until staging_is_empty
}

@test "--timeout ends a command that ignores TERM, or that is not cached" {
    prepare
    run -124 cached --timeout 100ms env --ignore-signal=TERM sleep 1000
    run -124 cached --timeout 50ms sh -c 'exec sleep 1000' /dev/fd/9
}

@test "under --timeout a command sees its orphans end, whether it is cached or not" {
    prepare
    program outlives '(await "go$n" & echo $! >orphan); touch "go$n"
        while kill -0 "$(cat orphan)" 2>/dev/null; do sleep 0.02; done; echo "$n"'
    assert_prints 1 cached --timeout 1h ./outlives
    assert_prints 2 cached --timeout 1h ./outlives /dev/fd/9
}

@test "--timeout bounds the reading of input" {
    prepare
    stall_reader
    run -124 cached --timeout 50ms --stdin ./count <&7
    assert_runs 0
}

@test "a command that ends within --timeout is stored, and keeps its status" {
    prepare
    assert_prints 1 cached --timeout 1h ./count
    assert_prints 1 cached --timeout 0 ./count
    run -3 cached --timeout 1h sh -c 'exit 3'
}
