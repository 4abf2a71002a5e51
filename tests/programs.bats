#!/usr/bin/env bats
# Everyday programs work as they do on tmpfs.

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
