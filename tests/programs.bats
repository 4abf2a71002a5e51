#!/usr/bin/env bats
# Everyday programs work as they do on tmpfs.
# shellcheck disable=SC2016 # make and the inner shells expand these

load helpers

# A tree with what copies tend to lose.
make_tree() {
    mkdir -p "$1/deep/er" "$1/empty"
    head -c 700K /dev/urandom >"$1/deep/er/large"
    echo hello >"$1/with space"
    ln "$1/with space" "$1/hard"
    ln -s deep/er/large "$1/soft"
    chmod 751 "$1/deep"
    chmod 400 "$1/deep/er/large"
    touch -h -d '2020-02-03 04:05:06.123456789' "$1/hard" "$1/soft"
}

describe() {
    find "$1" -mindepth 1 ! -type d -printf '%P %y %m %n %s %l %T@\n' -o -printf '%P %m\n' | sort
}

assert_same_tree() {
    diff -r "$1" "$2"
    assert_equal "$(describe "$2")" "$(describe "$1")"
}

@test "git commits, merges, repacks and clones" {
    enter_fs
    export GIT_CONFIG_GLOBAL=$T/gitconfig GIT_CONFIG_NOSYSTEM=1
    unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
    git config --global user.name Tester
    git config --global user.email tester@example.com
    make_tree repository
    git -C repository init --initial-branch=main
    git -C repository add .
    git -C repository commit -m first
    git -C repository switch -c topic
    echo more >repository/new
    git -C repository add new
    git -C repository commit -m second
    git -C repository switch main
    git -C repository merge topic
    git -C repository gc --prune=now
    git clone repository clone
    git -C clone fsck --strict
    assert_equal "$(git -C repository status --porcelain)" ""
    assert_value clone/new more
}

@test "sqlite3 in WAL mode takes concurrent writers" {
    enter_fs
    assert_equal "$(sqlite3 db 'pragma journal_mode=wal; create table t(value)')" wal
    for _ in {1..50}; do
        echo 'insert into t values (randomblob(5000));'
    done >"$T/inserts.sql"
    seq 4 | timeout 120 xargs -P4 -I{} sqlite3 -bail db '.timeout 60000' ".read '$T/inserts.sql'"
    assert_equal "$(sqlite3 db 'pragma integrity_check; select count(*) from t')" $'ok\n200'
}

@test "rsync copies a tree, and then has nothing to do" {
    make_tree tree
    mount_fs
    rsync -aH tree/ "$M/copy"
    assert_same_tree tree "$M/copy"
    run -0 rsync -aH --itemize-changes tree/ "$M/copy"
    assert_output ""
}

@test "tar unpacks a tree" {
    make_tree tree
    mount_fs
    tar --format=posix -c tree | tar -xp -C "$M"
    assert_same_tree tree "$M/tree"
}

@test "cp -a copies a tree in and out, and rm -rf removes it" {
    make_tree tree
    mount_fs
    cp -a tree "$M/"
    cp -a "$M/tree" back
    assert_same_tree tree back
    rm -rf "$M/tree"
    assert_names "$M"
}

@test "sed -i edits a key quietly, and keeps its mode and TTL" {
    enter_fs
    echo hello >key
    chmod 640 key
    set_ttl 100 key
    run -0 sed -i s/hello/goodbye/ key
    assert_output ""
    assert_value key goodbye
    assert_equal "$(stat -c %a key)" 640
    assert_ttl key 100
}

@test "vim saves a file, in place or by renaming, and leaves nothing behind" {
    enter_fs
    vim=$(command -v vim.tiny || command -v vim)
    echo hello >key
    for copy in yes no; do
        timeout 20 "$vim" -N -u NONE -i NONE -es -c "set writebackup backupskip= backupcopy=$copy" \
            -c "s/\$/ $copy/" -c wq key </dev/null
    done
    assert_value key "hello yes no"
    assert_names . key
}

@test "a compiler builds a program that runs, and builds it again" {
    enter_fs
    for code in 3 4; do
        echo "int main(void) { return $code; }" >program.c
        TMPDIR=$M cc -o program program.c
        run "-$code" ./program
    done
}

@test "flock keeps others out until it is released" {
    enter_fs
    exec 7>lock
    flock 7
    run -1 flock --nonblock lock true
    exec 7>&-
    flock --nonblock lock true
}

@test "tail -f follows a growing file" {
    mount_fs
    echo first >"$M/log"
    in_background tail -f "$M/log" >followed
    wait_until grep -q first followed
    echo second >>"$M/log"
    wait_until grep -q second followed
}

# The timeouts below are shorter than fill_wait, so a wait for a redirect fails the test.

@test "make -j builds with redirects, and logs beside them" {
    enter_fs
    printf '%s\n' 'all: $(addsuffix .part,$(shell seq 20)); cat *.part | sort -n >$@' \
        '%.part:; { sleep 0.02; echo $*; } >$*.draft && cat *.draft log >/dev/null && cp $*.draft $@' \
        >Makefile
    MAKEFLAGS='' timeout 20 sh -c 'make -j8 >log'
    assert_value all "$(seq 20)"
}

@test "flock guards a counter, with the holder's pid in the lock" {
    enter_fs
    for store_pid in 'echo $$ >&9' 'echo $$ >lock'; do
        echo 0 >count
        seq 20 | timeout 20 xargs -P20 -I{} sh -ec "exec 9>lock; flock 9; $store_pid
            "'cat lock >/dev/null; count=$(cat count); echo $((count + 1)) >count'
        assert_value count 20
    done
}

@test "a pid file can be read while its daemon keeps it open, and keeps a second one out" {
    enter_fs
    in_background sh -c 'set -C; exec 9>pid; echo $$ >&9; exec sleep 100'
    daemon=$!
    wait_until test -s pid
    assert_equal "$(timeout 20 cat pid)" "$daemon"
    run -2 sh -c 'set -C; echo $$ >pid'
    assert_value pid "$daemon"
}

@test "tail -f follows a log that is written with > and 2>&1" {
    enter_fs
    in_background sh -c 'exec >log 2>&1; echo first
        until [ -e "$1" ]; do sleep 0.01; done; echo second >&2; exec sleep 100' sh "$T/go"
    wait_until test -e log
    in_background tail -f log >"$T/followed"
    wait_until grep -q first "$T/followed"
    touch "$T/go"
    wait_until grep -q second "$T/followed"
}

@test "pipelines read the directory that they write to" {
    enter_fs
    echo hello >key
    timeout 20 sh -ec '
        sha256sum * >sums
        { sleep 0.15; grep -rh ^hello .; } | sort | uniq >found
        { sleep 0.15; find . -type f; } | xargs cat | wc -l >lines
        { sleep 0.15; tar -c *; } | gzip >all.tgz'
    sha256sum --check sums
    assert_value found hello
    assert_equal "$(tar -xOf all.tgz key)" hello
}
