#!/usr/bin/env bats
# What writing, renaming and linking do to a deadline.

load helpers

DATE=2100-01-02T15:04:05.000Z

# Notes the time, far enough from what came before to tell a restarted TTL from a running one.
mark_start() {
    let_pass 5
    start=$(now_ms)
}

@test "ttl= is the root directory's TTL" {
    enter_fs ttl=5m
    echo hello >key
    assert_ttl key 300
}

@test "the nearest directory with a TTL wins, however far up" {
    enter_fs ttl=100
    mkdir -p a/b/c other
    set_ttl 200 a
    touch a/b/c/key other/key
    assert_ttl a/b/c/key 200
    assert_ttl other/key 100
}

@test "never on a directory stops inheritance" {
    enter_fs ttl=100
    mkdir -p kept/below
    set_ttl never kept
    touch kept/below/key
    assert_no_ttl kept/below/key
}

@test "a directory outlives its TTL" {
    enter_fs ttl=1ms
    mkdir directory
    let_pass 5
    assert_names . directory
}

@test "a directory's new TTL applies to later fills only" {
    enter_fs ttl=100
    echo old >key
    set_ttl 200 .
    assert_ttl key 100
    echo new >key
    assert_ttl key 200
    setfattr -x user.ttl .
    assert_ttl key 200
    echo newer >key
    assert_no_ttl key
}

@test "a slow command's result is not born dead, and can be read meanwhile" {
    enter_fs ttl=20ms,expiry=timer
    exec 7>key
    echo partial >&7
    let_pass 100
    assert_value key partial
    exec 7>&-
    wait_until is_gone key
}

@test "the TTL starts when the last filling handle closes" {
    enter_fs ttl=100
    exec 7>key
    exec 8>key
    echo hello >&7
    exec 7>&-
    mark_start
    exec 8>&-
    assert_deadline key 100000 "$start"
}

@test "a fill restarts the file's own TTL, not its directory's" {
    enter_fs ttl=500
    echo old >key
    set_ttl 100 key
    mark_start
    : >key
    assert_deadline key 100000 "$start"
}

@test "a file's own never survives a fill" {
    enter_fs ttl=100
    echo old >key
    set_ttl never key
    echo new >key
    assert_no_ttl key
}

@test "a TTL set during a fill counts from when it is set" {
    enter_fs
    exec 7>key
    set_ttl 100 key
    deadline=$(deadline_ms key)
    let_pass 5
    exec 7>&-
    assert_equal "$(deadline_ms key)" "$deadline"
}

@test "a past date set during a fill waits for its end" {
    enter_fs
    exec 7>key
    set_expires 2020-01-01T00:00:00Z key
    echo hello >&7
    assert_value key hello
    exec 7>&-
    assert_names .
}

@test "a date survives a fill, unless the directory supplies a TTL" {
    enter_fs
    echo old >key
    set_expires "$DATE" key
    echo new >key
    assert_equal "$(attribute expires key)" "$DATE"
    set_ttl 100 .
    echo newer >key
    assert_ttl key 100
}

@test "under overwrite=keep, a deadline stands" {
    enter_fs overwrite=keep,ttl=100
    echo old >key
    assert_ttl key 100
    deadline=$(deadline_ms key)
    let_pass 5
    echo new >key
    assert_equal "$(deadline_ms key)" "$deadline"
    sed -i s/new/newer/ key
    assert_equal "$(deadline_ms key)" "$deadline"
}

@test "under overwrite=clear, a fill drops the file's own TTL or date" {
    enter_fs overwrite=clear
    touch timed dated
    set_ttl 100 timed
    set_expires "$DATE" dated
    echo new | tee timed dated
    assert_no_ttl timed
    assert_no_ttl dated
}

@test "under overwrite=clear, the directory's TTL applies" {
    enter_fs overwrite=clear,ttl=500
    echo old >key
    set_ttl 100 key
    echo new >key
    assert_ttl key 500
}

@test "appending, writing in place, touch, chmod and reading leave a deadline alone" {
    enter_fs ttl=100
    echo hello >key
    deadline=$(deadline_ms key)
    let_pass 5
    echo more >>key
    echo HELLO 1<>key
    touch key
    chmod 600 key
    assert_value key $'HELLO\nmore'
    assert_equal "$(deadline_ms key)" "$deadline"
}

@test "a fill that mknod starts lapses after a second" {
    enter_fs ttl=10ms
    mark_start
    call mknod key
    wait_until is_gone key
    assert clock_is_past $((start + 1000))
}

@test "a file's own deadline goes with it in a rename" {
    enter_fs
    mkdir directory
    set_ttl 500 directory
    touch key directory/taken
    set_ttl 100 key
    deadline=$(deadline_ms key)
    mv key directory/taken
    assert_equal "$(deadline_ms directory/taken)" "$deadline"
}

@test "write-then-rename renews the key's TTL as > does" {
    enter_fs
    echo old >key
    set_ttl 100 key
    echo new >draft
    mark_start
    mv draft key
    assert_deadline key 100000 "$start"
}

@test "renaming over a dead key inherits nothing from it" {
    enter_fs expiry=lazy
    touch key draft
    set_ttl 10ms key
    let_pass 10
    mv draft key
    assert_no_ttl key
}

@test "a moved file takes its new directory's TTL, counted from the move" {
    enter_fs
    mkdir timed
    set_ttl 100 timed
    echo hello >key
    mark_start
    mv key timed/
    assert_deadline timed/key 100000 "$start"
    mv timed/key .
    assert_no_ttl key
}

@test "renaming within a directory changes no deadline" {
    enter_fs ttl=100
    echo hello >key
    deadline=$(deadline_ms key)
    let_pass 5
    mv key renamed
    assert_equal "$(deadline_ms renamed)" "$deadline"
}

@test "renaming a directory changes no deadline" {
    enter_fs ttl=100
    mkdir directory other
    set_ttl 500 other
    echo hello >directory/key
    deadline=$(deadline_ms directory/key)
    mv directory other/
    assert_equal "$(deadline_ms other/directory/key)" "$deadline"
}

@test "an inherited TTL spares an empty file for as long as it is open" {
    enter_fs ttl=20ms,expiry=timer
    exec 7>lock
    exec 8<lock 7>&-
    flock 8
    let_pass 100
    run -1 flock --nonblock lock true
    exec 8<&-
    wait_until is_gone lock
}

@test "a file's own TTL removes it even when it is empty and open" {
    enter_fs
    touch lock
    exec 7<lock
    set_ttl 10ms lock
    let_pass 10
    assert is_gone lock
}

@test "a symbolic link inherits a TTL, and its target stays" {
    enter_fs
    touch target
    set_ttl 10ms .
    ln -s target link
    let_pass 10
    assert_names . target
}

@test "a hard-linked file inherits through its oldest name" {
    enter_fs
    mkdir first second
    set_ttl 100 first
    set_ttl 500 second
    echo old >first/key
    ln first/key second/key
    echo new >second/key
    assert_ttl second/key 100
    rm first/key
    echo newer >second/key
    assert_ttl second/key 500
}

@test "FIFOs and sockets inherit no TTL" {
    enter_fs ttl=1ms
    mkfifo fifo
    call socket socket hello
    let_pass 10
    assert_names . fifo socket
}

@test "a key made again has only its directory's settings" {
    enter_fs ttl=500,expiry=lazy
    echo old >key
    setfattr -n user.etag -v 1 key
    set_ttl 10ms key
    let_pass 10
    echo new >key
    assert_ttl key 500
    assert_error ENODATA attribute etag key
}
