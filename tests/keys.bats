#!/usr/bin/env bats
# ttlfs ttl, ls, flush and dir.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

@test "ttl sets a TTL, and shows the seconds left or never" {
    prepare
    touch "$M/key"
    assert_prints never ttlfs ttl "$M/key"
    assert_prints "" ttlfs ttl "$M/key" 5m
    assert_ttl "$M/key" 300
    run -0 ttlfs ttl "$M/key"
    assert_output --regexp '^(300|2[7-9][0-9])$'
    ttlfs ttl "$M/key" never
    assert_no_ttl "$M/key"
    ttlfs ttl "$M/key" 0s
    assert_names "$M"
}

@test "ttl shows and sets a directory's default" {
    prepare
    assert_prints unset ttlfs ttl "$M"
    ttlfs ttl "$M" 5m
    assert_prints 300 ttlfs ttl "$M"
    ttlfs set "$M/key" v
    assert_ttl "$M/key" 300
}

@test "ttl exits 1 for a condition that is not met" {
    prepare
    touch "$M/key"
    run -1 ttlfs ttl "$M/key" '5m xx'
    ttlfs ttl "$M/key" '5m nx'
    run -1 ttlfs ttl "$M/key" '1m gt'
    assert_ttl "$M/key" 300
}

@test "ttl -r sets and shows the files of a tree, and no directory's default" {
    prepare
    mkdir -p "$M/a/b"
    touch "$M"/{outside,a/one,a/b/two}
    ln -s ../outside "$M/a/link"
    assert_prints $'never\tb/two\nnever\tone' ttlfs ttl -r "$M/a"
    ttlfs ttl -r "$M/a" 5m
    assert_ttl "$M/a/one" 300
    assert_ttl "$M/a/b/two" 300
    assert_no_ttl "$M/a/b"
    assert_no_ttl "$M/outside"
}

@test "ttl gives its errors in words, and changes nothing" {
    prepare
    touch "$M/key" bare
    assert_refused "'soon' is not a duration" ttlfs ttl "$M/key" soon
    assert_refused "'-5' is not a duration" ttlfs ttl "$M/key" -5
    assert_refused "over 100 years" ttlfs ttl "$M/key" 9999w
    assert_refused "above zero" ttlfs ttl "$M" 0
    assert_refused "No such file" ttlfs ttl "$M/missing"
    assert_refused "not on a ttlfs mount" ttlfs ttl bare 5m
    assert_no_ttl "$M/key"
}

@test "ls gives each key's size, time left, last use and path" {
    prepare
    mkdir "$M/dir"
    ttlfs set --ttl 5m "$M/dir/a" 12345
    touch -d @1700000000 "$M/b"
    run -0 ttlfs ls
    assert_line -n 0 $'0\tnever\t2023-11-14T22:13:20.000Z\tb\t'
    assert_line -n 1 --regexp $'^5\t(300|2[7-9][0-9])\t20.*Z\tdir/a\t$'
    assert_equal "${#lines[@]}" 2
}

@test "ls takes a key, and shows it under the path given without using it" {
    prepare
    ttlfs set --ttl 5m "$M/dir/key" 12345
    cached true
    hits=$(counter hits)
    run -0 ttlfs ls "$M/dir/key"
    assert_output --regexp $'^5\t(300|2[7-9][0-9])\t20.*Z\t'"$M/dir/key"$'\t$'
    assert_equal "$(ttlfs ls "$(entries)" | cut -f5)" true
    assert counter_is hits "$hits"
}

@test "ls takes several paths, and puts each directory before its keys" {
    prepare
    mkdir -p "$M"/{a/deep,b}
    touch "$M"/{a/deep/x,b/y,key}
    ln -s nowhere "$M/link"
    cd "$M"
    assert_equal "$(ttlfs ls b/ key a link "$M/b" | cut -f4 | xargs)" "b/y key a/deep/x link $M/b/y"
    assert_equal "$(ttlfs ls --json a key | jq -c 'map(.path)')" '["a/deep/x","key"]'
    assert_equal "$(ttlfs ls a | cut -f4)" deep/x
}

@test "ls goes on after a path that it cannot list" {
    prepare
    touch "$M/key" bare
    run -125 --separate-stderr ttlfs ls --json "$M/missing" bare "" "$M/key"
    assert_equal "$(jq -r '.[].path' <<<"$output")" "$M/key"
    # shellcheck disable=SC2154 # run sets it
    assert_regex "$stderr" "missing: No such file.*bare is not on a ttlfs mount"
}

@test "ls shows the command behind a run entry as it could be typed" {
    prepare
    cached echo 'a b' "it's" ''
    assert_equal "$(ttlfs ls | cut -f5)" "echo 'a b' 'it'\"'\"'s' ''"
}

@test "ls cuts a long command short" {
    prepare
    cached true "$(printf "'%.0s" {1..3000})" more
    assert_regex "$(ttlfs ls --json | jq -r '.[0].command')" '^true .*\.\.\.$'
}

@test "ls --json is one array, whatever the names" {
    prepare
    assert_prints "[]" ttlfs ls --json
    ttlfs set --ttl 1h "$M/"$'a"\n' xy
    touch "$M/"$'b\xff'
    cached true
    ttlfs ls --json >out
    assert_prints '["a\"\n",2,true,null]' jq -c '.[0] | [.path, .size, .ttl > 3500, .command]' out
    assert_prints '[3,null,"true"]' jq -c '[length, .[1].ttl, .[2].command]' out
}

@test "ls keeps a key on one line, with no control characters" {
    prepare
    touch "$M/"$'a\n\e[31m\tb'
    ttlfs ls | cut -f4 >out
    assert_prints 1 grep -cx 'a[[:print:]]*b' out
}

@test "ls on a terminal has headings and units" {
    prepare
    put 2K "$M/key"
    NO_COLOR=1 run -0 on_terminal 'ttlfs ls'
    assert_line -n 0 --regexp 'SIZE +LEFT +LAST USE +KEY'
    assert_line -n 1 --regexp 'K +never .* ago +key'
}

@test "ls is not a use of any key" {
    prepare
    cached true
    hits=$(counter hits)
    ttlfs ls
    assert counter_is hits "$hits"
}

@test "ls goes on past a directory that goes while it is inside" {
    prepare
    mkdir -p "$M/a/b"
    call make-keys "$M/a/b" 4000
    touch "$M/z"
    ttlfs ls | {
        read -r _
        set_expires +0 "$M/a"
        cut -f4 >out
    }
    assert_prints z tail -1 out
}

@test "ls goes on where it was, if a directory is moved while it is inside" {
    prepare
    mkdir -p "$M"/{a/b,elsewhere}
    call make-keys "$M/a/b" 4000
    touch "$M/a/c"
    ttlfs ls "$M/a" | {
        read -r _
        mv "$M/a/b" "$M/elsewhere"
        cut -f4 >out
    }
    assert_prints c tail -1 out
}

@test "ls, ttl -r and flush walk the deepest tree of the longest names, with few descriptors" {
    prepare
    printf -v name '%0255d' 0
    printf -v stride "$name/%.0s" {1..8}
    # A shell would keep the whole path, so each stride is made through a descriptor.
    exec 7<"$M"
    for _ in {1..511}; do
        env --chdir=/dev/fd/7 mkdir -p "$stride"
        exec 8<"/dev/fd/7/$stride" 7<&8 8<&-
    done
    env --chdir=/dev/fd/7 mkdir -p "${stride#*/}"
    touch "/dev/fd/7/${stride#*/}key" "$M/last"

    prlimit --nofile=16 ttlfs ttl -r "$M" 5m
    prlimit --nofile=16 ttlfs ls >out
    assert_prints $((4095 * 256 + 3)) awk -F '\t' 'NR == 1 { print length($4) }' out
    assert_prints 2 grep -cE $'^0\t[0-9]+\t' out
    env --chdir="/dev/fd/7/${stride#*/}" ttlfs ttl key 1h
    assert_ttl "/dev/fd/7/${stride#*/}key" 3600
    prlimit --nofile=16 ttlfs flush
    assert counter_is keys 0
}

@test "flush removes every key below DIR, and keeps directories and their settings" {
    prepare
    mkdir -p "$M/a/b"
    set_ttl 5m "$M/a/b"
    touch "$M"/{outside,a/.hidden,a/b/key}
    ttlfs set --pin "$M/a/pinned" v
    assert_prints "" ttlfs flush "$M/a"
    assert_prints "$M/outside" find "$M" ! -type d
    assert_prints 300 attribute ttl "$M/a/b"
    ttlfs flush
    assert_names "$M" a
}

@test "flush removes a link, and not what it points to" {
    prepare
    mkdir bare
    touch bare/mine
    ln -s "$T/bare" "$M/link"
    ttlfs flush
    assert_names "$M"
    assert_names bare mine
}

@test "flush --scope removes only that scope's entries" {
    prepare
    cached --scope a ./count
    cached --scope b ./count
    cached ./count
    touch "$M/key"
    ttlfs flush --scope a
    assert_prints 4 cached --scope a ./count
    assert_prints 2 cached --scope b ./count
    assert_prints 3 cached ./count
    assert [ -e "$M/key" ]
}

@test "under TTLFS_SCOPE, flush must be told whether to keep to the scope" {
    prepare
    export TTLFS_SCOPE=a
    cached ./count
    mkdir "$M/plain"
    touch "$M"/{key,plain/key}
    assert_refused --all ttlfs flush
    assert_refused --scope ttlfs flush "$M"
    assert_refused "exclude each other" ttlfs flush --all --scope a
    assert_refused "only once" ttlfs flush --scope b --scope a
    assert counter_is keys 3
    ttlfs flush "$M/plain"
    ttlfs flush --scope a
    assert counter_is keys 1
    ttlfs flush --all
    assert counter_is keys 0
    TTLFS_SCOPE='' ttlfs flush
}

@test "ls and flush pass by other users' entries on a shared mount" {
    share_programs
    prepare allow_other
    cached --scope a echo secret
    as_uid 4321 ttlfs run --ttl 1h --scope a true
    run -0 as_uid 4321 ttlfs ls
    assert_output --regexp $'^[^\n]*\ttrue\t[^\n]*$'
    assert_prints "" as_uid 4321 ttlfs flush --scope a
    assert_names "$M/ttlfs-run-4321"
    assert stored_is secret --scope a echo secret
}

@test "ls and flush refuse a directory that is not on ttlfs" {
    mkdir bare
    touch bare/mine
    for command in ls flush; do
        assert_refused "not on a ttlfs mount" ttlfs "$command" bare
        assert_refused "nothing is mounted" ttlfs "$command"
    done
    assert_refused "'extra'" ttlfs flush bare extra
    assert_names bare mine
}

@test "dir mounts the default mount once, and prints its path" {
    assert_prints "$M" ttlfs dir
    touch "$M/key"
    assert is_mounted
    assert_prints "$M" ttlfs dir
    assert_names "$M" key
}

@test "dir replaces a dead mount" {
    prepare
    kill_daemon
    assert_prints "$M" ttlfs dir
    touch "$M/key"
}

@test "dir prints no path that is not on ttlfs" {
    mkdir "$M"
    touch "$M/mine"
    assert_refused "not on a ttlfs mount" ttlfs dir
}

@test "each command explains itself" {
    for command in run set del incr ttl ls flush dir; do
        run -0 ttlfs "$command" --help
        assert_line -n 0 --partial "Usage: ttlfs $command"
    done
}
