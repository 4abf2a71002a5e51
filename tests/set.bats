#!/usr/bin/env bats
# ttlfs set and del.
# shellcheck disable=SC2016 # the programs expand these

load helpers
load scripting

has_staged_bytes() {
    [[ -n $(find "$M/.ttlfs/tmp" -type f -size +0) ]]
}

@test "set stores a value exactly, with no newline added" {
    prepare
    assert_prints "" ttlfs set "$M/key" 'a b'
    printf 'a b' | cmp - "$M/key"
}

@test "a value may be empty, negative, or like an option after --" {
    prepare
    ttlfs set "$M/empty" '' <<<unread
    ttlfs set "$M/negative" -5
    ttlfs set -- "$M/option" --nx
    assert_prints -5--nx cat "$M"/{empty,negative,option}
}

@test "a value that starts with a dash is stored, unless it is one of set's options" {
    prepare
    for value in $'-----BEGIN KEY-----\nabc\n-----END KEY-----' - -x -hello --force --pinned --=; do
        ttlfs set "$M/key" "$value"
        assert_value "$M/key" "$value"
        ttlfs set "$M/key" "$value" --ttl 1h
        ttlfs set "$M/key" --ttl 1h "$value"
        assert_value "$M/key" "$value"
    done
}

@test "a lone option after the path is refused, since it may be the value" {
    prepare
    for value in -h --help --pin --pi --nx --ttl --ttl=1h; do
        assert_refused "'$value' could be an option or the value" ttlfs set "$M/key" "$value"
    done
    assert_names "$M"
    ttlfs set "$M/key" --ttl 5m --pin <<<input
    assert_value "$M/key" input
    assert_ttl "$M/key" 300
}

@test "set stores binary standard input" {
    prepare
    head -c 1M /dev/urandom >random
    ttlfs set "$M/key" <random
    cmp random "$M/key"
}

@test "--ttl, --expires and --pin go with the value" {
    prepare
    ttlfs set --ttl 5m --pin "$M/a" v
    ttlfs set --expires "$(date -Is -d '10 min')" "$M/b" v
    assert_ttl "$M/a" 300
    assert_prints 1 attribute pin "$M/a"
    assert_ttl "$M/b" 600
}

@test "--expires takes dates as programs print them, in any time zone" {
    prepare
    when=$(($(date +%s) + 600))
    for date in "$(date -u -d "@$when")" "$(TZ=JST-9 date -R -d "@$when")" "${when}000" \
        "$(date -u -d "@$when" +%Y%m%dT%H%M%SZ)"; do
        TZ=PST8 ttlfs set --expires "$date" "$M/key" v
        assert_prints "${when}000" deadline_ms "$M/key"
    done
    assert_refused "offset" ttlfs set --expires "$(TZ=CST6 date -d "@$when")" "$M/key" v
}

@test "a point in time is refused as a TTL everywhere" {
    prepare
    touch "$M/key"
    now=$(date +%s)
    for time in "$now" "${now}000" "$(date -Is)"; do
        assert_refused --expires ttlfs set --ttl "$time" "$M/key" v
        assert_refused user.expires ttlfs ttl "$M/key" "$time"
        assert_refused user.expires ttlfs incr --ttl "$time" "$M/key"
        assert_refused TTLFS_EXPIRES_FILE ttlfs run --ttl "$time" ./count
    done
    assert_error EINVAL set_ttl "$now" "$M/key"
    assert_error EINVAL set_ttl "$now" "$M"
    assert_error EINVAL setfattr -n user.idle -v "$now" "$M/key"
    assert_refused "$now" ttlfs mount "$T/other" -o "ttl=$now"
    assert_no_ttl "$M/key"
}

@test "a duration as long as a Unix time can be read back and copied" {
    prepare
    mkdir "$M/dir"
    ttlfs ttl "$M/dir" 50y
    touch "$M/dir/key"
    setfattr -n user.idle -v 60y "$M/dir" "$M/dir/key"
    cp -a --preserve=xattr "$M/dir" "$M/copy"
    assert_prints +1576800000 attribute ttl "$M/copy"
    assert_prints +1892160000 attribute idle "$M/copy"
    assert_prints +1892160000 attribute idle "$M/copy/key"
    assert_ttl "$M/copy/key" 1576800000
    assert_regex "$(ttlfs ls "$M/dir" | cut -f2)" '^[0-9]{10}$'
    for _ in miss hit; do
        assert_prints 1 ttlfs run --ttl 50y ./count
    done
}

@test "a TTL of 0 or a past date takes the old value away" {
    prepare
    for setting in --ttl=0 --ttl=0.000001 --expires=2020-01-01T00:00:00Z; do
        echo old >"$M/key"
        assert_prints "" ttlfs set "$setting" "$M/key" new
        assert is_gone "$M/key"
    done
}

@test "without --ttl, a key takes its directory's TTL, or keeps its own" {
    prepare ttl=5m
    ttlfs set "$M/key" 1
    assert_ttl "$M/key" 300
    set_ttl 1h "$M/key"
    ttlfs set "$M/key" 2
    assert_ttl "$M/key" 3600
}

@test "a new key follows the umask, and an old one keeps its mode" {
    prepare
    umask 027
    ttlfs set "$M/key" 1
    assert_prints 640 stat -c %a "$M/key"
    chmod 600 "$M/key"
    ttlfs set "$M/key" 2
    assert_prints 600 stat -c %a "$M/key"
}

@test "a value is unseen until it is whole, and a killed set leaves the old one and no litter" {
    prepare
    ttlfs set "$M/key" old
    used=$(counter used_bytes)
    mkfifo fifo
    exec 7<>fifo
    in_background sh -c 'exec ttlfs set --ttl 1h "$1" <fifo' - "$M/key"
    echo new >&7
    wait_until has_staged_bytes
    assert_value "$M/key" old
    kill -KILL $!
    wait_until staging_is_empty
    assert_value "$M/key" old
    assert_no_ttl "$M/key"
    assert_names "$M" key
    assert [ "$(counter used_bytes)" -lt $((used + 1024)) ]
}

@test "a value that does not fit leaves the old one" {
    prepare size=1M,policy=noeviction
    ttlfs set "$M/key" old
    assert_refused "No space" ttlfs set "$M/key" </dev/zero
    assert_refused "No space" ttlfs set "$M/key" -- yes
    assert_value "$M/key" old
}

@test "a new value evicts other keys, and never the old value" {
    prepare size=1M
    for mode in 644 755; do
        ttlfs set "$M/key" old
        chmod "$mode" "$M/key"
        run -3 ttlfs set "$M/key" -- sh -c 'head -c 400K /dev/zero
            for i in $(seq 25); do head -c 100K /dev/zero >"$0/other-$i"; done; exit 3' "$M"
        assert_value "$M/key" old
    done
}

@test "a large value is replaced if both fit, and otherwise stays" {
    prepare size=1M
    put 450K old
    head -c 450K /dev/urandom >new
    ttlfs set "$M/key" <old
    put 100K "$M"/other-{1..5}
    ttlfs set "$M/key" <new
    put 700K large
    assert_refused "beside the old" ttlfs set "$M/key" <large
    cmp new "$M/key"
    ttlfs del "$M/key"
    ttlfs flush
    ttlfs set "$M/key" <large
}

@test "a key that may only be read is kept from eviction too" {
    share_programs
    prepare size=1M,allow_other
    as_uid 4321 ttlfs set "$M/key" old
    chmod 400 "$M/key"
    run -3 as_uid 4321 ttlfs set "$M/key" -- sh -c \
        'for i in $(seq 25); do head -c 100K /dev/zero >"$0/other-$i"; done; exit 3' "$M"
    assert_value "$M/key" old
    chmod 0 "$M/key"
    as_uid 4321 ttlfs set "$M/key" new
    assert_value "$M/key" new
}

@test "replacing a key is no hit, waits for no FIFO, and lets a program be run" {
    prepare
    ttlfs set "$M/key" old
    mkfifo "$M/fifo"
    ttlfs set "$M/key" new
    timeout 20 ttlfs set "$M/fifo" new
    assert counter_is hits 0
    cp count "$M/program"
    ttlfs set "$M/program" -- "$M/program"
    assert_value "$M/program" 1
}

@test "a lock from --nx outlasts eviction, whatever gives it a deadline" {
    prepare size=1M
    mkdir "$M"/{ttl,idle,dated}
    set_ttl 1h "$M/ttl"
    setfattr -n user.idle -v 1h "$M/idle"
    set_expires +1h "$M/dated"
    ttlfs set --nx --ttl 1h "$M/lock" mine
    for lock in "$M"/{ttl,idle,dated}/lock; do
        ttlfs set --nx "$lock" <<<mine
    done
    flood
    for lock in "$M"/{.,ttl,idle,dated}/lock; do
        run -1 ttlfs set --nx "$lock" theirs
    done
}

@test "a lock keeps its pin through --if-value, unless --no-pin is given" {
    prepare size=1M
    for lock in kept freed; do
        ttlfs set --nx --ttl 1h "$M/$lock" mine
    done
    ttlfs set --if-value mine --ttl 1h "$M/kept" mine
    ttlfs set --if-value mine --no-pin "$M/freed" mine
    flood
    assert_value "$M/kept" mine
    assert is_gone "$M/freed"
}

@test "nothing is pinned without --nx or a deadline, or with a command or --no-pin" {
    prepare size=1M
    mkdir "$M/dir"
    ttlfs set --ttl 1h "$M/dir/plain" v
    assert_prints "" ttlfs set --nx "$M/dir/lasting" v
    ttlfs set --nx --ttl 1h "$M/dir/computed" -- ./count
    assert_prints "" ttlfs set --nx --ttl 1h --no-pin "$M/dir/unpinned" v
    flood
    assert_names "$M/dir"
}

@test "--nx exits 1 if the key is there, and sets it once it has expired" {
    prepare
    ttlfs set --nx "$M/key" first
    run -1 ttlfs set --nx "$M/key" second
    assert_value "$M/key" first
    set_ttl 0 "$M/key"
    ttlfs set --nx "$M/key" third
    assert_value "$M/key" third
}

@test "of 20 set --nx, one wins" {
    prepare
    run -0 crowd 20 sh -c 'ttlfs set --nx "$1" {} && echo {} || [ $? = 1 ]' - "$M/key"
    assert_output "$(cat "$M/key")"
}

@test "set -- CMD stores the output, and passes the errors on" {
    prepare
    assert_prints err ttlfs set "$M/key" -- sh -c 'cat; echo err >&2' <<<out
    assert_value "$M/key" out
}

@test "set -- CMD keeps the old value and passes the status on, if CMD fails" {
    prepare
    ttlfs set "$M/key" old
    run -3 ttlfs set "$M/key" -- sh -c 'echo new; exit 3'
    run -143 ttlfs set "$M/key" -- sh -c 'echo new; kill $$'
    run -127 ttlfs set "$M/key" -- ./missing
    assert_value "$M/key" old
}

@test "set -- CMD stores nothing after a signal, even if CMD exits 0" {
    prepare
    program traps 'echo half; await go' 'trap "exit 0" TERM'
    start out set "$M/key" -- ./traps
    wait_until runs_are 1
    kill $!
    assert_exits 125 $!
    assert_names "$M"
}

@test "callers of set --nx -- CMD share one run, and all exit 0" {
    prepare
    in_background crowd 20 ttlfs set --nx "$M/key" -- ./slow
    wait_until waiters_are 19
    touch go
    assert_exits 0 $!
    ttlfs set --nx "$M/key" -- ./slow
    assert_value "$M/key" 1
    assert_runs 1
}

@test "a run of set --nx -- CMD neither holds up nor replaces a plain set" {
    prepare
    start out set --nx "$M/key" -- ./slow
    wait_until runs_are 1
    timeout 20 ttlfs set "$M/key" plain
    touch go
    assert_exits 0 $!
    assert_value "$M/key" plain
}

@test "set --if-value acts only on that value" {
    prepare
    run -1 ttlfs set --if-value '' "$M/key" new
    ttlfs set "$M/key" mine
    for other in min mine2 '' --; do
        run -1 ttlfs set "$M/key" new --if-value "$other"
    done
    assert_value "$M/key" mine
    ttlfs set --if-value mine --ttl 5m "$M/key" new
    assert_value "$M/key" new
    assert_ttl "$M/key" 300
}

@test "--if-value ignores one final newline or CRLF, and nothing more" {
    prepare
    for ending in '\n' '\r\n'; do
        printf 'v%b' "$ending" >"$M/key"
        ttlfs del --if-value v "$M/key"
    done
    for ending in '\n\n' '\r' ' ' '\r\nx'; do
        printf 'v%b' "$ending" >"$M/key"
        run -1 ttlfs del --if-value v "$M/key"
        assert [ -e "$M/key" ]
    done
}

@test "--if-value and incr do not hang on a FIFO" {
    prepare
    mkfifo "$M/fifo"
    run -1 timeout 20 ttlfs del --if-value v "$M/fifo"
    run -1 timeout 20 ttlfs set --if-value v "$M/fifo" new
    assert_refused "$M/fifo" timeout 20 ttlfs incr "$M/fifo"
}

@test "of 20 set --if-value, one wins" {
    prepare
    ttlfs set "$M/key" free
    run -0 crowd 20 sh -c 'ttlfs set --if-value free "$1" {} && echo {} || [ $? = 1 ]' - "$M/key"
    assert_output "$(cat "$M/key")"
}

@test "set --xx replaces a key, and exits 1 without running anything if there is none" {
    prepare
    run -1 ttlfs set --xx "$M/key" v
    assert_output ""
    run -1 ttlfs set --xx "$M/a/key" -- ./count
    assert_names "$M"
    assert_runs 0
    touch "$M/key"
    ttlfs set --xx "$M/key" new
    assert_value "$M/key" new
}

@test "set --xx does not bring back a key that goes while the command runs" {
    prepare
    touch "$M/key"
    start out set --xx "$M/key" -- ./slow
    wait_until runs_are 1
    rm "$M/key"
    touch go
    assert_exits 1 "$!"
    assert_names "$M"
}

@test "set --idle gives the key an idle time, with a TTL or without" {
    prepare
    ttlfs set --idle 5m --ttl 1h "$M/both" v
    assert_prints 300 attribute idle "$M/both"
    assert_ttl "$M/both" 300
    ttlfs set --idle 100ms "$M/key" v
    wait_until is_gone "$M/key"
}

@test "set makes missing directories, which pass defaults on" {
    prepare ttl=5m
    ttlfs set "$M/a/b//./c/key" v
    assert_value "$M/a/b/c/key" v
    assert_ttl "$M/a/b/c/key" 300
    cd "$M/a"
    (umask 027 && ttlfs set --nx d/key v)
    assert_prints 750 stat -c %a d
}

@test "a set that stores nothing makes no directory" {
    prepare
    run -1 ttlfs set "$M/a/key" -- false
    run -1 ttlfs set --if-value old "$M/a/key" v
    assert_refused "too long" ttlfs set "$M/a/$(printf %0256d 0)/key" v
    assert_refused "too long" ttlfs set "$M/a/$(printf %0256d 0)" v
    assert_names "$M"
}

@test "set makes no directory off the mount" {
    prepare
    ln -s "$T/bare" "$M/dangling"
    assert_refused "not on a ttlfs mount" ttlfs set bare/a/key -- ./count
    assert_refused "No such file" ttlfs set "$M/dangling/a/key" -- ./count
    assert_refused "No such file" ttlfs set "$M/a/../../bare/key" -- ./count
    assert is_gone bare
    assert_names "$M" dangling
    assert_runs 0
}

@test "set makes a directory again if it goes while the command runs" {
    prepare
    for removal in "set_expires +0" "rm -r"; do
        mkdir -p "$M/a/b"
        : >runs
        start out set "$M/a/b/key" -- ./slow
        wait_until runs_are 1
        $removal "$M/a"
        touch go
        assert_exits 0 "$!"
        assert_value "$M/a/b/key" 1
        rm go
    done
}

@test "callers of set --nx share one run, though the directory is missing and then expires" {
    prepare
    pids=()
    for _ in 1 2 3; do
        start out set --nx "$M/a/key" -- ./slow
        pids+=("$!")
    done
    wait_until waiters_are 2
    set_expires +0 "$M/a"
    touch go
    for pid in "${pids[@]}"; do
        assert_exits 0 "$pid"
    done
    assert_value "$M/a/key" 1
    assert_runs 1
}

@test "a key whose directory is missing is absent to del" {
    prepare
    run -1 ttlfs del "$M/a/key"
    assert_output ""
    assert_names "$M"
}

@test "del removes a key, and exits 1 if it is absent" {
    prepare
    touch "$M/key"
    ttlfs del "$M/key"
    assert_names "$M"
    run -1 ttlfs del "$M/key"
    assert_output ""
}

@test "del takes several paths, and goes on after one that is absent or fails" {
    prepare
    mkdir "$M/dir"
    touch "$M"/{a,b,c,d}
    ttlfs del "$M"/{a,b}
    run -1 ttlfs del "$M"/{a,c}
    assert_output ""
    assert_refused "Is a directory" ttlfs del "$M"/{dir,a,d}
    assert_names "$M" dir
}

@test "del --if-value tests each of many paths, with few descriptors" {
    prepare
    echo mine | tee "$M"/key-{1..40} >/dev/null
    echo theirs >"$M/key-2"
    run -1 prlimit --nofile=16 ttlfs del --if-value mine "$M"/key-*
    assert_names "$M" key-2
}

@test "another user can set, count and delete on a shared mount" {
    share_programs
    prepare allow_other
    as_uid 4321 ttlfs set --ttl 5m "$M/key" 1
    assert_prints 2 as_uid 4321 ttlfs incr "$M/key"
    assert_refused "not permitted" as_uid 4322 ttlfs set "$M/key" 5
    assert_refused "not permitted" as_uid 4322 ttlfs del "$M/key"
    as_uid 4321 ttlfs del --if-value 2 "$M/key"
}

@test "set and del refuse a path that is not on ttlfs" {
    prepare
    echo mine >bare
    ln -s "$T" "$M/outside"
    for path in bare "$M/outside/bare"; do
        assert_refused "not on a ttlfs mount" ttlfs set "$path" -- ./count
        assert_refused "not on a ttlfs mount" ttlfs del "$path"
    done
    assert_value bare mine
    assert_runs 0
}

@test "usage errors name the argument, and nothing is run or changed" {
    prepare
    mkdir "$M/dir"
    assert_refused "too few" ttlfs set
    assert_refused "too few" ttlfs del
    assert_refused "'extra'" ttlfs set "$M/key" v extra
    assert_refused "'v'" ttlfs set "$M/key" v -- ./count
    assert_refused "command to run" ttlfs set "$M/key" --
    assert_refused "--ttl: 'soon'" ttlfs set --ttl soon "$M/key" -- ./count
    assert_refused "--expires: '30'" ttlfs set --expires 30 "$M/key" v
    assert_refused --expires ttlfs set --ttl 1 --expires +1 "$M/key" v
    assert_refused --if-value ttlfs set --nx --if-value a "$M/key" v
    assert_refused "--nx and --xx" ttlfs set --nx --xx "$M/key" v
    assert_refused "--idle: 'soon'" ttlfs set --idle soon "$M/key" -- ./count
    assert_refused "--idle: '0'" ttlfs set --idle 0 "$M/key" v
    assert_refused --no-pin ttlfs set --pin --no-pin "$M/key" v
    assert_refused "only once" ttlfs set --if-value a --if-value b "$M/key" v
    assert_refused "only once" ttlfs del --if-value a --if-value b "$M/key"
    assert_refused "Is a directory" ttlfs set "$M/dir" -- ./count
    assert_refused "Is a directory" ttlfs del "$M/dir"
    assert_refused "--ttl: 'soon'" ttlfs set --ttl soon "$M/missing/key" v
    assert_runs 0
    assert_names "$M" dir
}
