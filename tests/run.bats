#!/usr/bin/env bats
# ttlfs run: what is replayed, and to whom.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

@test "a second call replays the first" {
    prepare
    assert_prints 1 cached -- ./count
    assert_prints 1 cached -- ./count
    assert_runs 1
}

@test "an entry is one private file that has the TTL" {
    prepare
    cached -- ./count
    assert_prints "600 1" stat -c '%a %h' "$(entries)"
    assert_prints 700 stat -c %a "$M/$(home_name)"
    assert_entry_ttl 3600
    wait_until staging_is_empty
}

@test "options end at the command, even without --" {
    prepare
    assert_prints "--force -h" cached echo --force -h
}

@test "a command may have a -- of its own" {
    prepare
    assert_prints "a -- b" cached echo a -- b
    assert_prints "a -- b" cached --no-cwd echo a -- b
    assert_prints "a -- b" cached --modtime count -- echo a -- b
}

@test "a second word of an option's value is never run in place of what follows --" {
    prepare
    for flag in --file --modtime --env --scope --dir; do
        assert_refused "'./count' is a second" cached "$flag" first ./count -- true
    done
    assert_refused "'./count' is a second" cached --modtime a ./count c --force -- true
    assert_refused "'w' is a second" ttlfs run --ttl 2 w -- true
    assert_runs 0
}

@test "a leading tilde in --dir and --modtime is the home directory" {
    prepare
    mkdir "$M/cache"
    HOME=$M cached --dir=~/cache ./count
    assert_prints 1 cached --dir "$M/cache" ./count
    assert is_gone "$T/~"
    HOME=$T assert_prints 2 cached --modtime=~/file ./count
    touch file
    HOME=$T assert_prints 3 cached --modtime=~/file ./count
    assert_refused "no user's home" cached --modtime='~no-such-user/file' ./count
}

@test "an expiry too far off to be set leaves the TTL in force" {
    prepare
    program far 'echo "$n"; echo "$1" >"$TTLFS_EXPIRES_FILE"'
    for life in 9999-12-31T23:59:59Z 253402300799 253402300799000 1000y +1000y forever; do
        ttlfs flush
        run -0 cached ./far "$life"
        assert_output --regexp '^[0-9]$'
        assert_entry_ttl 3600
    done
}

@test "output and errors are replayed apart" {
    prepare
    program both 'echo out; printf err >&2'
    for _ in miss hit; do
        cached -- ./both >out 2>err
        cmp out <(echo out)
        cmp err <(printf err)
    done
    assert_runs 1
}

@test "output streams on a miss, and is replayed in the order in which it was seen" {
    prepare
    program turns 'echo a; await 1; echo b >&2; await 2; echo c'
    in_background sh -c 'exec ttlfs run --ttl 1h ./turns >seen 2>&1'
    wait_until grep -qs a seen
    touch 1
    wait_until grep -q b seen
    touch 2
    assert_exits 0 $!
    assert_prints $'a\nb\nc' cached ./turns
    assert_runs 1
}

@test "binary output is exact at every size around a block's end" {
    prepare
    head -c 1M /dev/urandom >random
    program emit 'head -c "$1" random; printf "\0e" >&2'
    cached ./emit 000000 2>/dev/null
    room=$((131072 - $(stat -c %s "$(entries)")))
    mapfile -t sizes < <(seq $((room - 7)) $((room + 7)))
    sizes+=(1 131072 1048576)
    for size in "${sizes[@]}"; do
        cached ./emit "$size" >miss 2>/dev/null
        cached ./emit "$size" >hit 2>err
        head -c "$size" random | cmp - hit
        cmp miss hit
        printf '\0e' | cmp - err
    done
    assert_runs $((${#sizes[@]} + 1))
}

@test "empty output is a result" {
    prepare
    program quiet :
    assert_prints "" cached ./quiet
    assert_prints "" cached ./quiet
    assert_runs 1
}

@test "TTLFS_TTL is the default TTL" {
    prepare
    TTLFS_TTL=5m ttlfs run ./count
    assert_entry_ttl 300
    TTLFS_TTL=5m cached --force ./count
    assert_entry_ttl 3600
}

@test "an entry expires" {
    prepare
    ttlfs run --ttl 50ms ./count
    let_pass 50
    assert_prints 2 cached ./count
}

@test "--ttl never stores a result with no deadline" {
    prepare ttl=1h
    ttlfs run --ttl never ./count
    assert_equal "$(ttlfs ls | cut -f2)" never
}

@test "an entry older than the caller's TTL is a miss for that caller" {
    prepare
    cached ./count
    let_pass 20
    run -1 ttlfs run --ttl 20ms --cached-only ./count
    assert_prints 1 cached ./count
    assert_prints 2 ttlfs run --ttl 20ms ./count
}

@test "an entry from before a restart does not seem young" {
    prepare
    unshare --time --boottime 100000 true || skip "needs time namespaces"
    unshare --time --boottime 100000 ttlfs run --ttl 1h ./count
    let_pass 20
    assert_prints 2 ttlfs run --ttl 20ms ./count
}

@test "a damaged entry is a miss" {
    prepare
    cached ./count
    truncate -s -1 "$(entries)"
    assert_prints 2 cached ./count
}

@test "a failure is passed on and not stored" {
    prepare
    program fails 'echo "$n"; exit 3'
    run -3 cached ./fails
    assert_output 1
    assert_nothing_stored
}

@test "--cache-failures stores a failure for its own time, and replays its status" {
    prepare
    program fails 'echo "$n"; exit 3'
    run -3 cached --cache-failures 5m ./fails
    run -3 cached --cache-failures 5m ./fails
    assert_output 1
    assert_entry_ttl 300
}

@test "a stored failure is a miss for a caller without --cache-failures" {
    prepare
    program fails 'exit 3'
    run -3 cached --cache-failures 5m ./fails
    run -3 cached ./fails
    assert_runs 2
}

@test "a command that cannot be run exits as under env, and is never stored" {
    prepare
    run -127 cached --cache-failures 5m ./missing
    assert_output --partial ./missing
    run -126 cached --cache-failures 5m ./runs
    assert_nothing_stored
}

@test "the command's duration or date caps the entry's life" {
    prepare
    program token 'echo "$LIFE" >"$TTLFS_EXPIRES_FILE"'
    for life in 5m 300 +5m "$(date -Is -d '5 min')" "$(date +%s -d '5 min')"; do
        LIFE=$life cached --force ./token
        assert_entry_ttl 300
    done
}

@test "the command cannot lengthen the entry's life" {
    prepare
    cached sh -c 'echo 1w >"$TTLFS_EXPIRES_FILE"'
    assert_entry_ttl 3600
}

@test "a result whose date has passed is not stored" {
    prepare
    assert_prints "" cached sh -c 'echo 2020-01-01T00:00:00Z >"$TTLFS_EXPIRES_FILE"'
    assert_nothing_stored
}

@test "a result whose expiry is unreadable is not stored, with a warning" {
    prepare
    run -0 cached sh -c 'echo soon >"$TTLFS_EXPIRES_FILE"'
    assert_output --partial "'soon' is neither"
    assert_nothing_stored
}

@test "--force runs now and replaces the entry" {
    prepare
    cached ./count
    assert_prints 2 cached --force ./count
    assert_prints 2 cached ./count
}

@test "--forget drops only its entry, and runs nothing" {
    prepare
    cached ./count a
    cached ./count b
    assert_prints "" ttlfs run --forget ./count a
    assert_prints "" ttlfs run --forget ./count a
    assert_prints 2 cached ./count b
    assert_prints 3 cached ./count a
}

@test "--cached-only replays a hit, and exits 1 on a miss without running" {
    prepare
    run -1 ttlfs run --cached-only ./count
    assert_output ""
    assert_runs 0
    cached ./count
    assert_prints 1 ttlfs run --cached-only ./count
}

@test "--dir makes a directory, and keeps its entries there" {
    prepare
    assert_prints 1 cached --dir "$M/a/b" ./count
    assert_prints 1 cached --dir "$M/a/b" ./count
    assert_names "$M/a/b" "$(home_name)"
    assert_prints 2 cached ./count
}

@test "usage errors name the argument, and nothing is run or mounted" {
    prepare_without_mount
    assert_refused --ttl ttlfs run ./count
    assert_refused "command to run" cached
    assert_refused "command to run" cached --
    assert_refused --ttl ttlfs run --ttl
    assert_refused --bogus cached --bogus ./count
    for ttl in soon 0 -5 5M 9999w ''; do
        assert_refused "--ttl: '$ttl'" ttlfs run --ttl "$ttl" ./count
    done
    TTLFS_TTL=soon assert_refused TTLFS_TTL ttlfs run ./count
    assert_refused --stale cached --stale 1h ./count
    assert_refused --stale cached --stale soon ./count
    assert_refused --cache-failures cached --cache-failures soon ./count
    assert_refused --timeout cached --timeout soon ./count
    TTLFS_PLAIN=maybe assert_refused TTLFS_PLAIN cached ./count
    assert_refused "only once" cached --scope a --scope b ./count
    assert_refused A=b cached --env A=b ./count
    for flag in --env --file --modtime --dir; do
        assert_refused "$flag" cached "$flag" '' ./count
    done
    for flag in --warm --forget --cached-only; do
        assert_refused "$flag" cached --force "$flag" ./count
    done
    assert_runs 0
    assert is_gone "$M"
}

@test "a list given to --env is refused, rather than left out of the key" {
    prepare
    assert_refused "A,B" cached --env A,B -- ./count
    assert_runs 0
}

@test "bkt's flags are refused with the form that ttlfs has" {
    prepare
    assert_refused --no-cwd cached --cwd ./count
    assert_refused --cache-failures cached --discard-failures ./count
    assert_refused "--dir DIR" cached --cache-dir="$M" ./count
    assert_runs 0
}

@test "an entry is not served past the command's own expiry" {
    prepare
    program brief 'echo "$n"; [ "$n" != 1 ] || echo 50ms >"$TTLFS_EXPIRES_FILE"'
    cached ./brief
    let_pass 50
    assert_equal "$(ttlfs ls)" ""
    assert_prints 2 cached ./brief
}

@test "ls shows an entry's directory and scope, and a run in progress" {
    prepare
    cached --scope $'a\tb' ./count
    assert_equal "$(ttlfs ls | cut -f5-)" $'./count\t'"$T"$'\ta\\tb'
    ttlfs flush
    start out run --ttl 1h --no-cwd ./slow
    wait_until runs_are 2
    assert_equal "$(ttlfs ls | cut -f2,5)" $'running\t./slow'
    fields='map([.command, .directory, .scope, .running])'
    assert_equal "$(ttlfs ls --json | jq -c "$fields")" '[["./slow",null,null,true]]'
    touch go
    assert_exits 0 $!
    assert_equal "$(ttlfs ls --json | jq -c "$fields")" '[["./slow",null,null,false]]'
}

@test "--explain tells a miss, what was stored, a hit, and the key, but no variable's value" {
    prepare
    export TOKEN=hunter2 TTLFS_SCOPE=swordfish
    cached --explain --env TOKEN --file count ./count >out 2>miss
    cached --explain --env TOKEN --file count ./count >>out 2>hit
    assert_value out $'1\n1'
    assert grep -q '^ttlfs: miss: no entry' miss
    assert grep -q '^ttlfs: stored for 1h' miss
    assert grep -qE '^ttlfs: hit: age [0-9.]+ m?s, saved [0-9.]+ m?s$' hit
    for part in "the command ./count" "the directory $T" "--env TOKEN" "--file count"; do
        assert_prints $'miss\nhit' grep -lxF "ttlfs: key: $part" miss hit
    done
    refute grep -E 'hunter2|swordfish' miss hit
    assert_prints 1 cached --env TOKEN --file count ./count
}

@test "--explain names the cause of a miss, and why nothing is stored" {
    prepare
    A=1 cached --env A --env B ./count
    A=2 run -1 cached --explain --cached-only --env A --env B ./count
    assert_equal "$(grep miss: <<<"$output")" "ttlfs: miss: no entry; the nearest differs in --env A"
    let_pass 2
    A=1 run -1 ttlfs run --ttl 1ms --explain --cached-only --env A --env B ./count
    assert_line --regexp "miss: .* over this call's TTL"
    run -0 cached --explain --force ./count
    assert_line "ttlfs: miss: --force"
    run -1 cached --cache-failures 1h false
    run -1 cached --explain false
    assert_line --partial "miss: the entry is a failure"
    assert_line --partial "not stored: the command failed"
}
