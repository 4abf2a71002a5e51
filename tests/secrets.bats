#!/usr/bin/env bats
# What has expired or been replaced leaves no trace in the daemon's memory.

load helpers
load watching

# enter_searchable_fs [OPTIONS]: sets $daemon too.
enter_searchable_fs() {
    ! is_sanitized || skip "a sanitizer's shadow memory is too large to search"
    enter_fs "${1-}"
    daemon=$(counter pid)
}

# is_in_memory TEXT
is_in_memory() {
    local count
    count=$(call find-in-memory "$daemon" "$1") || exit
    ((count > 0))
}

is_wiped() {
    ! is_in_memory "$1"
}

secrets_are_wiped() {
    enter_searchable_fs "$1"
    for size in 1 100 5000 20000 70000 3000000; do
        yes s3cr3t-value | head -c "$((size + 13))" | tee "expired-$size" "cut-$size" >"replaced-$size"
    done
    for _ in {1..50}; do
        echo s3cr3t-appended >>appended
    done
    touch s3cr3t-name
    setfattr -n user.token -v s3cr3t-attribute appended
    attribute token appended
    ls
    sync .
    assert is_in_memory s3cr3t

    for size in 1 100 5000 20000 70000 3000000; do
        echo new >"replaced-$size"
        truncate -s 3 "cut-$size"
    done
    set_ttl 10ms expired-* appended s3cr3t-name
    wait_until is_wiped s3cr3t
}

@test "values, attributes and names that have gone are wiped from memory" {
    secrets_are_wiped ""
}

@test "the same holds with persist=" {
    secrets_are_wiped "persist=$T/db"
}

@test "the name of a directory that expired with keys in it is wiped" {
    enter_searchable_fs
    mkdir s3cr3t-directory
    touch s3cr3t-directory/key
    set_expires +10ms s3cr3t-directory
    wait_until is_wiped s3cr3t
}

@test "a name is wiped once its events have been read" {
    enter_searchable_fs
    follow ttlfs events
    touch "$(printf %0200d 0)-s3cr3t"
    rm ./*-s3cr3t
    wait_until logged 'deleted .*s3cr3t'
    wait_until is_wiped s3cr3t
    finish_following
}

@test "a name is wiped when a reader of events leaves it unread" {
    enter_searchable_fs
    exec 7<.ttlfs/events
    touch s3cr3t-name
    rm s3cr3t-name
    exec 7<&-
    wait_until is_wiped s3cr3t
}
