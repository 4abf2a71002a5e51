#!/usr/bin/env bats
# ttlfs run: many callers, and runs in the background.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# background_runs_are N: that many `ttlfs run` processes are working in this directory.
background_runs_are() {
    local pid count=0
    for pid in $(pgrep -f "^ttlfs run"); do
        [[ ! /proc/$pid/cwd -ef $T ]] || count=$((count + 1))
    done
    ((count == $1))
}

@test "50 callers at once cause one run" {
    prepare
    in_background crowd 50 ttlfs run --ttl 1h ./slow >out
    wait_until waiters_are 49
    touch go
    assert_exits 0 $!
    assert_prints "     50 1" uniq -c out
    assert_runs 1
    wait_until staging_is_empty
}

@test "when the runner is killed, one waiter takes over" {
    prepare
    start /dev/null run --ttl 1h ./slow
    runner=$!
    wait_until runs_are 1
    in_background crowd 5 ttlfs run --ttl 1h ./slow >out
    wait_until waiters_are 5
    kill -KILL "$runner"
    wait_until runs_are 2
    touch go
    assert_exits 0 $!
    assert_prints "      5 2" uniq -c out
    assert_runs 2
}

@test "a run holds up no other command" {
    prepare
    start /dev/null run --ttl 1h ./slow
    wait_until runs_are 1
    assert_prints 2 cached ./count
}

@test "nested calls finish, and each is stored" {
    prepare
    assert_prints 1 cached ttlfs run --ttl 1h ./count
    assert_prints 1 cached ./count
    assert_equal "$(entries | wc -l)" 2
}

@test "a command that calls itself does not wait for itself" {
    prepare
    program again '[ "$n" = 2 ] || ttlfs run --ttl 1h ./again; echo "$n"'
    assert_prints $'2\n1' cached ./again
}

@test "a runner whose reader has stalled holds nobody up, nor replaces a later result" {
    prepare
    program long 'echo "$n"; seq 200000'
    cached ./long | {
        read -r _
        cached ./long >inner </dev/null
        cat >outer
    }
    seq 200000 | cmp - outer
    cached ./long | cmp - inner
    assert_runs 2
}

@test "an entry that expires mid-call is a miss, not an error" {
    prepare expiry=timer
    crowd 4 sh -ec 'for i in $(seq 50); do ttlfs run --ttl 2ms echo whole; done' >out 2>&1
    assert_prints "    200 whole" uniq -c out
}

@test "a run that began before a flush or a --forget is not stored" {
    prepare
    count=0
    for remover in flush 'flush --scope s' 'run --scope s --forget ./slow'; do
        rm -f go
        start out run --ttl 1h --scope s ./slow
        wait_until runs_are $((++count))
        # shellcheck disable=SC2086 # words
        ttlfs $remover
        touch go
        assert_exits 0 $!
        assert_value out "$count"
        assert_nothing_stored
    done
}

@test "a flush of another scope or directory leaves a run alone" {
    prepare
    cached --dir "$M/other" true
    start out run --ttl 1h --scope s ./slow
    wait_until runs_are 1
    ttlfs flush --scope t
    ttlfs flush "$M/other"
    ttlfs run --forget --scope s ./count
    touch go
    assert_exits 0 $!
    assert stored_is 1 --scope s ./slow
}

@test "--stale serves an older hit at once, and starts one refresh" {
    prepare
    touch go
    cached ./slow
    rm go
    let_pass 10
    assert_prints $'1\n1\n1' crowd 3 ttlfs run --ttl 1h --stale 10ms ./slow
    wait_until runs_are 2
    wait_until background_runs_are 1
    assert_runs 2
    touch go
    wait_until stored_is 2 ./slow
}

@test "--stale leaves a young hit alone" {
    prepare
    cached ./count
    assert_prints 1 cached --stale 30m ./count
    wait_until background_runs_are 0
    assert_runs 1
}

@test "a failed refresh keeps the old value, even with --cache-failures" {
    prepare
    program once 'echo "$n"; [ "$n" = 1 ]'
    cached ./once
    assert_prints 1 cached --stale 0 --cache-failures 1h ./once
    wait_until runs_are 2
    wait_until staging_is_empty
    run -1 cached --force --cache-failures 1h ./once
    assert_prints 1 cached --cache-failures 1h ./once
}

@test "--warm returns at once, and stores in the background" {
    prepare
    assert_prints "" cached --warm ./slow
    touch go
    wait_until stored_is 1 ./slow
}

@test "--warm refreshes an entry that is there" {
    prepare
    cached ./count
    assert_prints "" cached --warm ./count
    wait_until stored_is 2 ./count
}

@test "--cached-only --warm never waits, and runs only for a miss" {
    prepare
    run -1 cached --cached-only --warm ./slow
    wait_until runs_are 1
    run -1 cached --cached-only --warm ./slow
    touch go
    wait_until cached --cached-only --warm ./slow
    wait_until background_runs_are 0
    assert_runs 1
}

@test "--force does not wait for a run, which then does not replace its result" {
    prepare
    program first_hangs '[ "$n" != 1 ] || await go; echo "$n"'
    start first run --ttl 1h ./first_hangs
    runner=$!
    wait_until runs_are 1
    start second run --ttl 1h ./first_hangs
    wait_until waiters_are 1

    # The waiter is held, or it could take the lock in the instant when --force has freed it.
    kill -STOP $!
    assert_prints 2 cached --force ./first_hangs
    kill -CONT $!
    assert_exits 0 $!
    assert_value second 2
    touch go
    assert_exits 0 "$runner"
    assert_value first 1
    assert stored_is 2 ./first_hangs
}

@test "--forget frees those who wait, and one of them runs" {
    prepare
    program first_hangs '[ "$n" != 1 ] || await go; echo "$n"'
    start /dev/null run --ttl 1h ./first_hangs
    wait_until runs_are 1
    in_background crowd 5 ttlfs run --ttl 1h ./first_hangs >out
    wait_until waiters_are 5
    ttlfs run --forget ./first_hangs
    assert_exits 0 $!
    assert_prints "      5 2" uniq -c out
}

@test "a runner or a command that is stopped holds nobody up, and a slow one keeps its waiters" {
    prepare
    program first_hangs '[ -e "$1" ] || { touch "$1"; await go; }; echo "$n"'
    runners=() crowds=()
    for each in slow.seen runner.seen command.seen; do
        start /dev/null run --ttl 1h ./first_hangs "$each"
        runners+=("$!")
        wait_until test -e "$each"
    done
    for each in slow runner command; do
        in_background crowd 3 ttlfs run --ttl 1h ./first_hangs "$each.seen" >"$each.out"
        crowds+=("$!")
    done
    kill -STOP "${runners[1]}" "$(pid_of_run 3)"
    assert_exits 0 "${crowds[1]}"
    assert_exits 0 "${crowds[2]}"
    assert_runs 5
    touch go
    assert_exits 0 "${crowds[0]}"
    assert_prints "      3 1" uniq -c slow.out
}

@test "--timeout ends a wait, and leaves the runner alone" {
    prepare
    start out run --ttl 1h ./slow
    wait_until runs_are 1
    run -124 cached --timeout 50ms ./slow
    assert_output ""
    touch go
    wait_until stored_is 1 ./slow
    assert_runs 1
}
