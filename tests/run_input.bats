#!/usr/bin/env bats
# ttlfs run: input never gives a wrong hit.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# closed_pipe TEXT COMMAND...: its input is a pipe that holds TEXT, and whose writer has gone.
closed_pipe() {
    local pipe
    exec {pipe}< <(printf %s "$1")
    wait $!
    "${@:2}" <&"$pipe"
}

# Descriptor 7 becomes a pipe that stays open.
open_pipe() {
    mkfifo fifo
    exec 7<>fifo
}

# assert_warned TEXT COMMAND...: it prints TEXT and one line that names --stdin, and stores nothing.
assert_warned() {
    "${@:2}" >out 2>err
    assert_value out "$1"
    assert_equal "$(grep -c -- --stdin err) $(wc -l <err)" "1 1"
    assert_nothing_stored
}

@test "--stdin feeds the input to the command, and different input never shares a result" {
    prepare
    program show 'echo "$n$(cat)"'
    assert_prints 1a closed_pipe a cached --stdin ./show
    assert_prints 2b closed_pipe b cached --stdin ./show
    assert_prints 3 cached --stdin ./show
    printf a >file
    assert_prints 1a cached --stdin ./show <file
}

@test "--stdin takes large binary input to its last byte" {
    prepare
    head -c 3M /dev/urandom >random
    for last in a b; do
        cat random - <<<"$last" | cached --stdin cat | cmp - <(cat random - <<<"$last")
    done
}

@test "--stdin feeds a refresh too" {
    prepare
    program show 'echo "$n$(cat)"'
    cached --stdin ./show <<<a
    assert_prints 1a cached --stdin --stale 0 ./show <<<a
    wait_until closed_pipe $'a\n' stored_is 2a --stdin ./show
}

@test "a while read loop over a pipe keeps its lines, and gets hits" {
    prepare
    seq 3 | while read -r line; do echo "$line:$(cached ./count)"; done >out
    assert_value out $'1:1\n2:1\n3:1'
}

@test "a while read loop over a file keeps its lines, and gets hits on the last one too" {
    prepare
    seq 3 >file
    for _ in miss hit; do
        while read -r line; do echo "$line:$(cached ./count "$line")"; done <file >out
        assert_value out $'1:1\n2:2\n3:3'
    done
}

@test "an empty file is no input" {
    prepare
    touch empty
    cached ./count <empty
    assert_prints 1 cached ./count <empty
}

@test "a command that reads a closed pipe is not stored" {
    prepare
    assert_warned text closed_pipe text cached cat
}

@test "a command that reads an open pipe is not stored" {
    prepare
    open_pipe
    echo text >&7
    assert_warned text cached head -1 <&7
}

@test "a command that reads what arrives after its start is not stored" {
    prepare
    program late cat
    { wait_until runs_are 1 && echo text; } | assert_warned text cached ./late
}

@test "a command that reads a file is not stored, however it gets at it" {
    prepare
    echo text >file
    assert_warned text cached cat <file
    assert_warned text cached cat /dev/stdin <file
    assert_warned "5 /dev/stdin" cached wc -c /dev/stdin <file
}

@test "a result made with one file is not replayed to a caller with other input" {
    prepare
    printf a >one
    printf ab >two
    cached wc -c <one
    assert_prints 0 cached wc -c
    program size 'stat -Lc %s /dev/stdin'
    assert_prints 1 cached ./size <one
    assert_prints 2 cached ./size <two
    printf c >>two
    assert_prints 3 cached ./size <two
    assert_prints 3 cached ./size <two
    assert_runs 3
}

@test "a command that reads what is added to an empty file is not stored" {
    prepare
    touch file
    assert_warned text cached sh -c 'echo text >>file; cat' <file
}

@test "a command that reads a device is not stored" {
    prepare
    assert_warned " 00" cached od -An -tx1 -N1 </dev/zero
}

@test "a command that reads a socket is not stored" {
    prepare
    assert_warned text with-socket text ttlfs run --ttl 1h cat
}

@test "a command that leaves a finished socket alone is stored" {
    prepare
    assert_prints 1 with-socket text ttlfs run --ttl 1h ./count
    assert_prints 1 with-socket text ttlfs run --ttl 1h ./count
}

@test "a command that leaves an open, empty socket alone is stored" {
    prepare
    assert_prints 1 with-socket --late never text ttlfs run --ttl 1h ./count
    assert_prints 1 with-socket --late never text ttlfs run --ttl 1h ./count
}

@test "a command that reads what arrives later on a socket gets all of it, and is not stored" {
    prepare
    program late 'touch begun; cat'
    text=$(seq 5000)
    assert_warned "$text" with-socket --late begun "$text" ttlfs run --ttl 1h ./late
}

@test "a socket loses only what the command reads of it" {
    prepare
    program nibbles 'touch begun; dd status=none bs=1 count=2; echo'
    assert_warned $'te\nxt' with-socket --late begun text sh -c 'ttlfs run --ttl 1h ./nibbles; cat'
}

@test "a command that reads to the end of an empty socket serves only callers without input" {
    prepare
    program late 'touch begun; cat; echo "$n"'
    assert_prints 1 with-socket --late begun "" ttlfs run --ttl 1h ./late
    assert_prints 1 cached ./late
    run -1 with-socket --late never text ttlfs run --cached-only ./late
}

@test "a command that leaves an open pipe alone is stored" {
    prepare
    open_pipe
    assert_prints 1 cached ./count <&7
    assert_prints 1 cached ./count <&7
    assert_prints 1 cached ./count
}

@test "a result made with no input is not replayed to a caller that has some" {
    prepare
    program show 'head -c 4'
    cached ./show
    printf text >file
    run -0 cached ./show <file
    assert_output --partial text
    run -0 closed_pipe text cached ./show
    assert_output --partial text
    run -0 cached ./show </proc/self/status
    assert_output --partial Name
    open_pipe
    run -1 cached --cached-only ./show <&7
}

@test "a refresh leaves the caller's input alone, and serves callers that have some" {
    prepare
    closed_pipe text cached ./count
    assert_prints $'1\ntext' closed_pipe text sh -c 'ttlfs run --ttl 1h --stale 0 ./count; cat'
    wait_until closed_pipe text stored_is 2 ./count
}

@test "a refresh that reads its input is not stored" {
    prepare
    program later 'echo "$n"; [ "$n" = 1 ] || cat'
    closed_pipe text cached ./later
    closed_pipe text cached --stale 0 ./later
    wait_until runs_are 2
    wait_until staging_is_empty
    assert_prints 1 closed_pipe text cached ./later
}

@test "a terminal is no input" {
    prepare
    cached ./count
    assert_prints $'1\r' on_terminal 'ttlfs run --ttl 1h ./count'
}

@test "a command with a /dev/fd argument runs uncached" {
    prepare
    assert_prints a cached cat <(echo a)
    assert_prints b cached cat <(echo b)
    assert_prints c cached dd status=none if=<(echo c)
    assert_nothing_stored
}

@test "the same filter twice in one pipeline finishes, though the second starts first" {
    prepare
    program filter cat
    first() {
        wait_until runs_are 1 && echo through | cached -- ./filter
    }
    assert_equal "$(first 2>err | cached -- ./filter 2>/dev/null)" through
    grep -q -- --stdin err
}
