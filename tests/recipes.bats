#!/usr/bin/env bats
# The recipes in examples/. Each starts with nothing mounted.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# example NAME ARGUMENTS...
example() {
    timeout 60 "$ROOT/examples/$1.sh" "${@:2}"
}

prompt_is() {
    [[ $(example prompt) == "$1" ]]
}

@test "plain-files.sh measures once, and again when the key has expired" {
    prepare_without_mount
    mkdir tree
    before=$(du -sh "$(realpath tree)")
    assert_prints "$before" example plain-files tree
    head -c 1M /dev/urandom >tree/more
    assert_prints "$before" example plain-files tree
    assert_ttl "$M"/disk-usage/* 300
    set_ttl 0 "$M"/disk-usage/*
    run -0 example plain-files tree
    refute_output "$before"
}

@test "take-once.sh gives a value to one of many callers" {
    prepare
    echo token >"$M/once"
    run crowd 20 "$ROOT/examples/take-once.sh" once
    assert_output token
    assert_names "$M"
    run -1 example take-once once
}

@test "memoize.sh calls the function once for each argument" {
    prepare_without_mount
    mkdir 'a tree' other
    touch 'a tree'/{1,2}
    assert_prints 2 example memoize 'a tree'
    touch 'a tree'/3
    assert_prints 2 example memoize 'a tree'
    assert_prints 0 example memoize other
}

@test "memoize.sh does not remember a failure" {
    prepare_without_mount
    run -1 example memoize missing
    assert_nothing_stored
}

@test "http-cache.sh keeps a body until it is flushed, and never a failure" {
    prepare_without_mount
    run ! example http-cache "file://$T/page"
    echo first >page
    assert_prints first example http-cache "file://$T/page"
    echo second >page
    assert_prints first example http-cache "file://$T/page"
    ttlfs flush --scope http
    assert_prints second example http-cache "file://$T/page"
}

@test "token.sh keeps a token until a minute before it expires" {
    prepare_without_mount
    program login 'echo "{\"access_token\": \"secret-$n\", \"expires_in\": $1}"'
    assert_prints secret-1 example token ./login 600
    assert_prints secret-1 example token ./login 600
    assert_ttl "$(entries)" 540
    assert_prints secret-2 example token ./login 30
    assert_prints secret-3 example token ./login 30
}

@test "token.sh fails on a reply with no token" {
    prepare_without_mount
    run ! example token echo '{"error": "denied"}'
    assert_nothing_stored
}

@test "prompt.sh is blank at first, and then shows the changes" {
    prepare_without_mount
    git init -q repository
    cd repository
    touch one two
    assert_prints "" example prompt
    wait_until prompt_is '*2 '
    touch three
    wait_until prompt_is '*3 '
}

@test "rate-limit.sh lets just the limit through, until the window ends" {
    prepare_without_mount
    crowd 10 sh -c '"$0" api 3 5m ./count || [ $? = 75 ]' "$ROOT/examples/rate-limit.sh"
    assert_runs 3
    assert_ttl "$M/limits/api" 300
    set_ttl 0 "$M/limits/api"
    assert_prints 4 example rate-limit api 3 5m ./count
}

@test "lease.sh has one holder at a time, and releases the lease" {
    prepare_without_mount
    in_background example lease job ./slow a b
    wait_until runs_are 1
    assert_ttl "$M/leases/job" 60
    run -75 example lease job ./count c
    touch go
    assert_exits 0 $!
    assert_runs 2
    assert_names "$M/leases"
}

@test "lease.sh stops when its lease is another's, and leaves that alone" {
    prepare_without_mount
    in_background example lease job ./slow a b
    wait_until runs_are 1
    ttlfs set "$M/leases/job" another
    touch go
    assert_exits 75 $!
    assert_runs 1
    assert_value "$M/leases/job" another
}

@test "once-an-hour.sh runs once for many callers, and tries a failure again" {
    prepare_without_mount
    run -1 example once-an-hour alert false
    crowd 10 "$ROOT/examples/once-an-hour.sh" alert ./count
    assert_runs 1
    assert_ttl "$M/once-an-hour/alert" 3600
}
