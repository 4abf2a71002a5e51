#!/usr/bin/env bats
# ttlfs run: what is in the key.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

# tool DIR TEXT: makes DIR/tool, which prints TEXT, and has the same time as every other.
tool() {
    mkdir -p "$1"
    printf '#!/bin/sh\necho %s\n' "$2" >"$1/tool"
    chmod +x "$1/tool"
    touch -d @1 "$1/tool"
}

@test "different arguments never share a result" {
    prepare
    assert_prints 1 cached ./count 'a b'
    assert_prints 2 cached ./count a b
    assert_prints 3 cached ./count ab
    assert_prints 4 cached ./count ab ''
    assert_prints 5 cached ./count '' ab
    assert_prints 1 cached ./count 'a b'
}

@test "different directories never share a result" {
    prepare
    mkdir other
    assert_prints 1 cached "$T/count"
    cd other
    assert_prints 2 cached "$T/count"
}

@test "--no-cwd shares a result between directories" {
    prepare
    assert_prints 1 cached --no-cwd "$T/count"
    cd /
    assert_prints 1 cached --no-cwd "$T/count"
}

@test "a scope may hold any text" {
    prepare
    scopes=('' a A ../.. / $'a\n' $'\xff' -- "$(printf %05000d 0)")
    for _ in miss hit; do
        for i in "${!scopes[@]}"; do
            assert_prints $((i + 1)) cached --scope "${scopes[i]}" ./count
        done
    done
    assert_names "$M" "$(home_name)"
}

@test "TTLFS_SCOPE is the default scope" {
    prepare
    TTLFS_SCOPE=a assert_prints 1 cached ./count
    TTLFS_SCOPE=b assert_prints 1 cached --scope a ./count
    assert_prints 2 cached ./count
}

@test "--env tells unset, empty and each value apart" {
    prepare
    assert_prints 1 cached --env A --env B ./count
    A='' assert_prints 2 cached --env A --env B ./count
    A=x assert_prints 3 cached --env A --env B ./count
    B=x assert_prints 4 cached --env A --env B ./count
    A=x C=unnamed assert_prints 3 cached --env A --env B ./count
}

@test "--modtime tells a missing file and each time apart" {
    prepare
    assert_prints 1 cached --modtime file ./count
    assert_prints 1 cached --modtime file ./count
    touch -d @1000.000000001 file
    assert_prints 2 cached --modtime file ./count
    assert_prints 2 cached --modtime file ./count
    touch -d @1000.000000002 file
    assert_prints 3 cached --modtime file ./count
}

@test "the order of the flags, and their repetition, is not in the key" {
    prepare
    assert_prints 1 cached --env A --env B --modtime count --file slow --file count ./count
    assert_prints 1 cached --file count --env B --file slow --env A --modtime count --env B ./count
}

@test "another program of the same name is a miss, though it has the same size and time" {
    prepare
    tool one 1
    tool two 2
    PATH=$T/one:$PATH assert_prints 1 cached tool
    PATH=$T/two:$T/one:$PATH assert_prints 2 cached tool
    ln -s one current
    assert_prints 1 cached current/tool
    ln -sfn two current
    assert_prints 2 cached current/tool
}

@test "a program that has changed is a miss, and another PATH that finds the same one is a hit" {
    prepare
    PATH=$T:$PATH assert_prints 1 cached count
    mkdir -p other/count
    PATH=$T/other:$T:$PATH assert_prints 1 cached count
    touch -d @1 count
    PATH=$T:$PATH assert_prints 2 cached count
}

@test "--modtime sees a replacement with the same size and time" {
    prepare
    echo a >file
    echo b >other
    touch -r file other
    assert_prints 1 cached --modtime file ./count
    cp -p other file
    assert_prints 2 cached --modtime file ./count
}

@test "--modtime and --file see each change in a tree, and behind its links" {
    prepare
    mkdir -p tree/a/b outside
    echo 1 | tee tree/a/b/file outside/file >target
    ln -s ../outside ../target nowhere tree
    ln -s .. tree/a/circle
    count=0
    for change in : 'echo 2 >tree/a/b/file' 'mv tree/a/b/file tree/a/b/moved' 'touch tree/a/new' \
        'echo 2 >target' 'echo 2 >outside/file' 'ln -sf elsewhere tree/nowhere' 'rm -r tree'; do
        sh -c "$change"
        for flag in --modtime --file; do
            assert_prints $((++count)) cached "$flag" tree ./count
            assert_prints "$count" cached "$flag" tree ./count
        done
    done
}

@test "--file holds across copies of a tree, and comes back with its old contents" {
    prepare
    mkdir -p one/src/deep two
    head -c 300K /dev/urandom >one/src/deep/file
    cp -r one/src two
    touch -d @1 two/src/deep/file
    cd one
    assert_prints 1 cached --no-cwd --file src "$T/count"
    cd ../two
    assert_prints 1 cached --no-cwd --file src "$T/count"
    echo >>src/deep/file
    assert_prints 2 cached --no-cwd --file src "$T/count"
    truncate -s -1 src/deep/file
    assert_prints 1 cached --no-cwd --file src "$T/count"
}

@test "a result is not stored if its --file changed while it ran, even if it changed back" {
    prepare
    echo old >file
    run -0 cached --file file sh -c 'echo new >file; cat file; echo old >file'
    assert_line new
    assert_line --partial "file changed while"
    assert_nothing_stored
}

@test "a result is not stored as that of a missing path, if the path was made while it ran" {
    prepare
    for flag in --modtime --file; do
        run -0 cached "$flag" made mkdir made
        assert_output --partial "made changed while"
        assert_nothing_stored
        rmdir made
    done
}

@test "a result is not stored if its --modtime came to lead elsewhere while it ran" {
    prepare
    mkdir one two
    touch one/file two/file
    ln -s one current
    run -0 cached --modtime current/file ln -sfn two current
    assert_output --partial "current/file changed while"
    assert_nothing_stored
}

@test "a result is not stored if its program was replaced while it ran" {
    prepare
    tool . new
    program updates 'mv tool updates'
    run -0 cached ./updates
    assert_output --partial "./updates changed while"
    assert_nothing_stored
}

@test "a cache inside the tree is not in the key" {
    prepare_without_mount
    mkdir -p tree/cache
    for _ in miss hit; do
        assert_prints 1 cached --plain --dir tree/cache --file tree ./count
    done
}

@test "--file refuses a stream, and a tree that cannot be read is not cached" {
    share_programs
    prepare_without_mount
    assert_refused --stdin cached --file <(echo) ./count
    mkdir -m 777 "$M"
    mkdir -p tree/secret
    chmod 700 tree/secret
    run -0 as_uid 4321 ttlfs run --ttl 1h --plain --modtime tree ./count
    assert_line 1
    assert_line --regexp 'tree/secret: Permission denied.*not cached'
    for flag in --modtime --file; do
        : >runs
        assert_runs_uncached as_uid 4321 ttlfs run --ttl 1h --plain "$flag" tree/secret/file ./count
    done
    assert_nothing_stored
}
