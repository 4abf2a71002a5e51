#!/usr/bin/env bats
# ttlfs stats, wait, config and top, and how events and top wait.
# shellcheck disable=SC2154 # watching.bash sets stranger and reader

load helpers
load watching

# start_waiting ARGUMENTS...: starts $waiter, and returns once it has looked and slept a few times.
start_waiting() {
    in_background ttlfs wait "$@"
    waiter=$!
    wait_until grep -qE '^voluntary_ctxt_switches:.[0-9]{2}' "/proc/$waiter/status"
}

# reads_without_waiting PID: its descriptor for events has O_NONBLOCK.
reads_without_waiting() {
    local file flags
    file=$(find "/proc/$1/fd" -lname '*/.ttlfs/events' -printf %f) || return
    flags=$(awk '$1 == "flags:" { print $2 }' "/proc/$1/fdinfo/$file") || return
    ((flags & 04000))
}

# is_in_state LETTER PID
is_in_state() {
    grep -q "^State:.$1" "/proc/$2/status"
}

# stop_and_continue PID: once it is asleep.
stop_and_continue() {
    wait_until is_in_state S "$1" && kill -STOP "$1" && wait_until is_in_state T "$1" &&
        kill -CONT "$1"
}

# start_top [WORDS...]: they go before the command, as env's do.
start_top() {
    in_terminal env LC_ALL=C.UTF-8 "$@" ttlfs top && wait_until screen_has "Latest removals"
}

@test "stats sums up the mount, exactly and without colour off a terminal" {
    enter_fs size=1M
    put 300K a b c d
    set_ttl 1h d
    cat c d >/dev/null
    run -0 ttlfs stats
    assert_line --regexp "^Memory +$(counter used_bytes) of 1048576 \(8[0-9]%\)$"
    assert_line --regexp '^Keys +3 \(1 with a deadline\)$'
    assert_line --regexp '^Hits +2 of '
    assert_line --regexp '^Evicted +1 \(policy allkeys-lru\)$'
    refute_output --partial $'\e'
}

@test "on a terminal, stats has human units and colour" {
    mount_fs size=1M
    run -1 fallocate -l 2M "$M/huge"
    in_terminal ttlfs stats
    assert_ended 0
    assert screen_has "of 1.0M"
    assert screen_has_colour
}

@test "stats honours NO_COLOR" {
    mount_fs size=1M
    run -1 fallocate -l 2M "$M/huge"
    in_terminal env NO_COLOR=1 ttlfs stats
    assert_ended 0
    refute screen_has_colour
}

@test "stats --json has every line of the stats file, from any directory of the mount" {
    enter_fs expiry=lazy
    mkdir directory
    touch directory/key
    run -0 ttlfs stats --json directory
    assert_equal "$(jq -r 'to_entries[] | "\(.key) \(.value)"' <<<"$output" | sort)" \
        "$(sed "s|^pid_namespace .*|mount $M|" .ttlfs/stats | sort)"
}

@test "stats --prometheus tells counters from gauges" {
    enter_fs
    touch key
    cat key
    run -0 ttlfs stats --prometheus
    assert_line "# TYPE ttlfs_keys gauge"
    assert_line "ttlfs_keys{mount=\"$M\"} 1"
    assert_line "# TYPE ttlfs_hits_total counter"
    assert_line "ttlfs_hits_total{mount=\"$M\"} 1"
}

@test "promtool accepts stats --prometheus, whatever the mount is called" {
    command -v promtool || skip "needs promtool"
    name=$'a"b\\c\nd\xff'
    ttlfs mount "$name"
    ttlfs stats --prometheus "$name" >scraped
    promtool check metrics <scraped
}

@test "the watching commands refuse a directory that is not on ttlfs" {
    for command in stats top events config; do
        assert_refused "not on a ttlfs mount" ttlfs "$command" "$T"
    done
}

@test "wait returns at once for a key that is absent" {
    enter_fs
    ttlfs wait --timeout 0 missing
    ttlfs wait --timeout 0 missing/below
}

@test "wait returns once a key expires, and no sooner, in every mode" {
    for mode in sample timer lazy; do
        enter_fs "expiry=$mode"
        touch key
        deadline=$(($(now_ms) + 300))
        set_ttl 300ms key
        timeout 20 ttlfs wait key
        assert [ "$(now_ms)" -ge "$deadline" ]
        unmount_fs
    done
}

@test "wait notices a deletion, an eviction and a shortened TTL" {
    enter_fs size=1M,ttl=1h
    for removal in "rm key" "put 400K a b" "set_ttl 10ms key"; do
        put 400K key
        start_waiting key
        $removal
        assert_exits 0 "$waiter"
    done
}

@test "wait does not keep an idle key alive" {
    enter_fs idle=300ms
    echo hello >key
    timeout 20 ttlfs wait key
}

@test "wait --timeout exits 1 if the key is still there" {
    enter_fs
    touch key
    run -1 timeout 20 ttlfs wait --timeout 50ms key
    assert_output ""
    assert_refused "not a duration" ttlfs wait --timeout soon key
}

@test "wait does not take a key that it may not see for an absent one" {
    prepare_stranger
    mount_fs
    touch "$M/key"
    assert_refused "Permission denied" timeout 20 "${stranger[@]}" ttlfs wait "$M/key"
}

@test "wait --present returns once the key is there, even if its directory was not" {
    enter_fs
    start_waiting --present dir/key
    ttlfs set dir/key v
    assert_exits 0 "$waiter"
}

@test "wait --present --timeout exits 1 if the key does not come" {
    enter_fs
    run -1 timeout 20 ttlfs wait --present --timeout 50ms key
    assert_output ""
}

@test "wait --present is not a use of the key" {
    enter_fs idle=1h
    ttlfs set key v
    let_pass 50
    deadline=$(deadline_ms key)
    hits=$(counter hits)
    ttlfs wait --present --timeout 0 key
    assert_equal "$(deadline_ms key)" "$deadline"
    assert counter_is hits "$hits"
}

@test "wait --present fails on a key that it may not see" {
    prepare_stranger
    mount_fs
    assert_refused "Permission denied" timeout 20 "${stranger[@]}" ttlfs wait --present "$M/key"
}

@test "config shows the live settings in a form that it takes" {
    mount_fs size=1M,hz=20
    run -0 ttlfs config
    assert_equal "${lines[*]}" "evict_cap=50% expiry=sample fill_wait=30 hz=20 jitter=0% overwrite=renew \
policy=allkeys-lru size=1048576"
    ttlfs config "${lines[@]}"
}

@test "config changes several settings of the given mount" {
    ttlfs mount a=b
    ttlfs config ./a=b size=2M policy=lfu
    assert_equal "$(cat a=b/.ttlfs/{size,policy} | xargs)" "2097152 allkeys-lfu"
}

@test "config explains a bad setting, and changes none" {
    mount_fs
    before=$(ttlfs config)
    assert_refused "hz takes a number from 1 to 500" ttlfs config expiry=lazy hz=0
    assert_refused "'ttl' is not a live setting" ttlfs config expiry=lazy ttl=1h
    assert_refused "'lock' is not a live setting" ttlfs config expiry=lazy lock=1
    assert_refused "not one NAME=VALUE" ttlfs config expiry=lazy hz
    assert_refused "not one NAME=VALUE" ttlfs config expiry=lazy hz=5,size=1M
    assert_equal "$(ttlfs config)" "$before"
}

@test "config undoes the rest if the size cannot be reached" {
    mount_fs
    put 300K "$M/key"
    before=$(ttlfs config)
    assert_refused "cannot evict enough" ttlfs config size=64K policy=noeviction hz=5
    assert_equal "$(ttlfs config)" "$before"
    assert_names "$M" key
}

@test "config shrinks by the policy that it is given" {
    mount_fs policy=noeviction
    put 300K "$M/key"
    ttlfs config size=64K policy=lru
    assert_names "$M"
}

@test "config tells another user that only the owner may change settings" {
    prepare_stranger
    mount_fs allow_other
    assert_refused "only the owner" "${stranger[@]}" ttlfs config hz=5
}

@test "events leaves no read waiting in the daemon, and outlives a stop" {
    enter_fs
    follow ttlfs events
    assert reads_without_waiting "$reader"
    for key in first second; do
        stop_and_continue "$reader"
        touch "$key"
        wait_until logged "set $key"
    done
    finish_following
}

@test "events fails if the daemon is killed" {
    mount_fs
    follow ttlfs events
    kill -KILL "$(counter pid)"
    assert_exits 125 "$reader"
    assert grep -q "has died" "$T/errors"
    unmount_fs
}

@test "top leaves no read waiting in the daemon, and outlives a stop" {
    enter_fs
    start_top
    assert reads_without_waiting "$(<"$T/pid")"
    stop_and_continue "$(<"$T/pid")"
    touch afterwards
    rm afterwards
    wait_until screen_has afterwards
}

@test "a leading tilde in events --exec is the home directory" {
    enter_fs
    ln -s /bin/echo "$T/hook"
    follow env HOME="$T" ttlfs events --exec=~/hook
    touch key
    wait_until logged "^set key"
}

@test "top shows how full the mount is, and follows it" {
    mount_fs size=1M
    start_top
    assert screen_has "ttlfs +$M +allkeys-lru"
    put 500K "$M/key"
    wait_until screen_has "Memory +(49|50)% +(█){20,24}(░)+ +50[0-9]K of 1.0M"
    assert screen_has "Keys +1 "
    assert screen_has_colour
}

@test "top has a gauge for each budget, as far as they fit" {
    mount_fs size=4M
    mkdir "$M"/app{01..12}
    ttlfs config "$M/app01" size=1M
    start_top
    put 500K "$M/app01/key"
    wait_until screen_has "Budget +(49|50)% +app01 +(█)+(░)+ +50[0-9]K of 1.0M"
    setfattr -n user.size -v 64K "$M"/app{02..12}
    wait_until screen_has "[0-9] more budgets"
    assert screen_has "Latest removals"
}

@test "top charts hits, expiries and evictions" {
    mount_fs size=1M
    start_top
    put 300K "$M"/key-{1..20}
    cat "$M"/key-20{,,,,,,,,,,,,,,,} >/dev/null
    touch "$M"/brief-{1..20}
    set_ttl 1ms "$M"/brief-{1..20}
    for chart in Hits Expired Evicted; do
        wait_until screen_has "^ $chart .*/s .*█"
    done
}

@test "top lists the latest removals first, with their causes" {
    mount_fs size=1M
    start_top
    put 400K "$M"/{a,b,c}
    rm "$M/b"
    set_ttl 0 "$M/c"
    wait_until screen_has "expired +c"
    assert_equal "$(screen | sed -n 's/^ ..:..:.. //p' | xargs)" "expired c deleted b evicted a"
}

@test "top shows a hostile or long name as inert text, on one line" {
    mount_fs
    start_top
    for name in "${HOSTILE_NAMES[@]:0:3}" "$(printf '語%.0s' {1..80})"; do
        touch "$M/$name"
        rm "$M/$name"
    done
    wait_until screen_has "deleted +(語){30}$"
    run -0 screen
    assert_line --partial 'deleted  two\nlines'
    assert_line --partial 'deleted  \x1b[2J\x1b]0;title\x07'
    assert_line --partial 'deleted  bad\xff\xc0utf8'
    assert_equal "$(grep -c 語 <<<"$output")" 1
}

@test "top follows resizes, down to a tiny screen and back" {
    mount_fs
    start_top
    terminal resize-window -x 5 -y 2
    wait_until screen_has "^ Memo$"
    terminal resize-window -x 130 -y 40
    wait_until screen_has "Latest removals +(─){110}$"
}

@test "top keeps to ASCII in the C locale, and has no colour under NO_COLOR" {
    mount_fs size=1M
    start_top LC_ALL=C NO_COLOR=1
    put 500K "$M/key" "$M/é"
    set_ttl 0 "$M/é"
    wait_until screen_has "expired +\?\?$"
    wait_until screen_has "Memory .* #+\.+ "
    refute screen_has '[^[:print:]]'
    refute screen_has_colour
}

@test "q ends top and restores the terminal" {
    mount_fs
    start_top
    terminal send-keys q
    assert_ended 0
}

@test "a signal ends top and restores the terminal" {
    mount_fs
    start_top
    kill -TERM "$(cat pid)"
    assert_ended 143
}

@test "ttlfs umount ends top" {
    mount_fs
    start_top
    unmount_fs
    assert_ended 0
}

@test "another user's top shows no removals, and does not keep the mount busy" {
    prepare_stranger
    mount_fs allow_other
    start_top "${stranger[@]}"
    touch "$M/key"
    wait_until screen_has "Keys +1 "
    assert screen_has "Only the mount's owner"
    wait_until unmount_fs
    assert_ended 0
}

@test "top refuses to run without a terminal" {
    mount_fs
    assert_refused "needs a terminal" timeout 20 ttlfs top
}
