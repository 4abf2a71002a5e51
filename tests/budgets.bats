#!/usr/bin/env bats
# Directories' budgets: user.size and user.policy, and the commands that set and show them.

load helpers
load persisting

# flood DIR COUNT: writes that many keys of 4 KiB.
flood() {
    local value i
    printf -v value %4096s ''
    for ((i = 0; i < $2; i++)); do
        printf %s "$value" >"$1/key$i" || return
    done
}

# in_budget DIR NAME: a counter of the budget that the directory is in.
in_budget() {
    ttlfs stats --json "$1" | jq -r ".$2"
}

enter_with_budget() {
    enter_fs "size=1M${1:+,$1}" && mkdir app other && ttlfs config app size=256K
}

@test "a burst in a budget evicts nothing outside it, and one outside evicts nothing in it" {
    enter_with_budget
    echo session >other/session
    flood app 200
    assert_value other/session session
    assert [ "$(in_budget app used_bytes)" -le $((256 << 10)) ]
    refute [ -e app/key0 ]
    before=$(ls app)
    flood other 400
    assert_equal "$(ls app)" "$before"
    refute [ -e other/session ]
    assert [ "$(counter used_bytes)" -le $((1 << 20)) ]
}

@test "config on a subdirectory sets its budget, and never resizes the mount" {
    enter_with_budget
    ttlfs config app SIZE=' 0.5 MiB' policy=LFU hz=20
    assert_equal "$(attribute size app) $(attribute policy app)" "524288 allkeys-lfu"
    assert_equal "$(cat .ttlfs/{size,policy,hz} | xargs)" "1048576 allkeys-lru 20"
    mkdir app/deep
    run -0 ttlfs config app/deep
    assert_line size=524288
    assert_line policy=allkeys-lfu
    run -0 getfattr -d app
    assert_line 'user.size="524288"'

    ttlfs config app size=none policy=none
    assert_error ENODATA attribute size app
    assert_error ENODATA attribute policy app
    flood app 150
    assert counter_is evicted 0
}

@test "a budget can be set on a directory that has keys, and keeps the most recent" {
    enter_fs size=8M
    mkdir -p app/a app/b
    echo v >outside
    flood app/a 600
    flood app/b 600
    cat app/a/key7 >/dev/null
    setfattr -n user.size -v 128K app
    assert [ "$(in_budget app used_bytes)" -le $((128 << 10)) ]
    assert [ -e app/a/key7 -a -e app/b/key599 -a -e outside -a ! -e app/b/key0 ]
}

@test "df and stats show the budget that a directory is in" {
    enter_with_budget
    mkdir app/deep
    flood app/deep 10
    cat app/deep/key0 >/dev/null
    assert_equal "$(ttlfs stats --json app/deep | jq -c '[.budget, .size_bytes, .keys, .hits]')" \
        '["app",262144,10,1]'
    assert_equal "$(ttlfs stats --json | jq -c '[.size_bytes, .keys, .budgets[0].budget]')" \
        '[1048576,10,"app"]'
    assert_equal "$(df -k --output=size app app/deep app/deep/key0 | xargs)" "1K-blocks 256 256 256"
    assert_equal "$(df -k --output=size other | xargs)" "1K-blocks 1024"
    assert [ "$(df -k --output=avail other | tail -1)" -le 768 ]
    run -0 ttlfs stats app/deep
    assert_line "Budget    app"
    assert_line --regexp '^Memory +[0-9]+ of 262144 '
    run -0 ttlfs stats
    assert_line --regexp '^Budget +app: [0-9]+ of 262144 '
}

@test "a budget's name stays text in stats, JSON and Prometheus" {
    enter_with_budget
    name=$'a "b"\\\n\e[31m c'
    mkdir "$name"
    ttlfs config "./$name" size=64K
    assert_equal "$(wc -l <.ttlfs/budgets)" 3
    assert_equal "$(in_budget "$name" budget)" "$name"
    run -0 ttlfs stats
    refute_output --partial $'\e'
    run -0 ttlfs stats --prometheus
    assert_line "ttlfs_budget_size_bytes{mount=\"$M\",budget=\"app\"} 262144"
    assert_line --partial 'budget="a \"b\"\\\\\\n\\x1b[31m c"} 65536'
    ! command -v promtool >/dev/null || promtool check metrics <<<"$output"
}

@test "bad values, nesting and over-commitment are explained, and change nothing" {
    enter_with_budget
    mkdir app/in pinned other/in
    ttlfs config other/in size=64K
    setfattr -n user.pin -v 1 pinned
    flood pinned 20
    before=$(describe_tree . | cut -d'|' -f1 && ttlfs config)

    assert_refused "expected a size of at least 64K" ttlfs config pinned size=big
    assert_refused "expected a size of at least 64K" ttlfs config pinned size=1K
    assert_refused "expected a policy" ttlfs config pinned policy=best size=128K
    assert_refused "has no budget for a policy" ttlfs config pinned policy=lfu
    assert_refused "expected a number of levels" ttlfs config pinned unit=all
    assert_refused "expected a number of levels" ttlfs config . unit=0
    assert_refused "is inside the budget of $M/app, and" ttlfs config app/in size=64K
    assert_refused "contains the budget of $M/other/in, and" ttlfs config other size=128K
    assert_refused "only 640K of $M is left" ttlfs config pinned size=641K policy=lfu hz=99
    assert_refused "pinned or open" ttlfs config pinned size=64K policy=lfu
    assert_refused "budgets take 320K" ttlfs config size=383K
    assert_error EINVAL setfattr -n user.size -v 64K app/in
    assert_error EINVAL setfattr -n user.size -v 64K .
    assert_error ENOSPC setfattr -n user.size -v 1M pinned
    assert_equal "$(describe_tree . | cut -d'|' -f1 && ttlfs config)" "$before"
}

@test "on a file, user.size, user.policy and user.unit are plain" {
    enter_fs
    touch key
    for name in size policy unit; do
        setfattr -n "user.$name" -v "any text" key
        assert_equal "$(attribute "$name" key)" "any text"
    done
}

@test "a file moves across a boundary, but a link or a directory does not" {
    enter_with_budget
    put 40K other/file
    mkdir other/tree
    echo v >other/tree/key
    flood app 100
    inode=$(stat -c %i other/file)
    assert_error EXDEV ln other/file app/link
    assert_error EXDEV python3 -c 'import os; os.rename("other/tree", "app/tree")'
    mv other/file other/tree app
    assert_equal "$(stat -c %i app/file)" "$inode"
    assert_value app/tree/key v
    assert [ "$(in_budget app used_bytes)" -le $((256 << 10)) ]
}

@test "evict_cap is a share of the budget" {
    enter_with_budget
    flood app 100
    assert_error ENOSPC put 200K app/large
    put 100K app/large
}

@test "set, incr and run spend the room of the budget that they write to" {
    enter_with_budget
    flood other 400
    echo noeviction >.ttlfs/policy
    ttlfs config app policy=lru
    for ((i = 0; ; i++)); do
        touch "other/empty$i" 2>/dev/null || break
    done
    evicted=$(($(counter evicted) - $(in_budget app evicted)))
    for i in {1..6}; do
        ttlfs set "app/new/set$i" -- head -c 100K /dev/zero
        ttlfs run --dir app --ttl 1h -- head -c "$((100 + i))K" /dev/zero >/dev/null 2>>"$T/warnings"
        ttlfs incr "app/count$i" >/dev/null
    done
    assert_value "$T/warnings" ""
    assert [ "$(in_budget app evicted)" -gt 0 ]
    assert_equal $(($(counter evicted) - $(in_budget app evicted))) "$evicted"
}

@test "keys in a budget expire under every mode" {
    for expiry in sample timer lazy; do
        enter_with_budget "expiry=$expiry"
        set_ttl 50ms app
        flood app 5
        [[ $expiry == lazy ]] || wait_until counter_is expired_active 5
        wait_until is_gone app/key4
        unmount_fs
    done
}

@test "removing a budget's directory gives its room back" {
    enter_with_budget
    used=$(counter used_bytes)
    flood app 100
    rm -r app
    mkdir app
    ttlfs config other size=960K
    ttlfs config other size=none
    ttlfs config app size=256K
    wait_until counter_is used_bytes "$used"
}

@test "only the mount's owner sets a budget, and others cannot spend one that they cannot write to" {
    need_root
    enter_with_budget allow_other
    as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
    chown 65534 other
    flood app 100
    assert_error EPERM as_nobody setfattr -n user.size -v 64K other
    assert_error EPERM as_nobody setfattr -n user.policy -v lfu other
    as_nobody setfattr -n user.unit -v 1 other
    chmod 770 app
    before=$(ls app)
    as_nobody dd if=/dev/zero of=".ttlfs/tmp/x@$(stat -c %i app)" bs=100K count=1 status=none
    assert_equal "$(ls app)" "$before"
    setpriv --reuid 65534 --regid 65534 --groups 0 \
        dd if=/dev/zero of=".ttlfs/tmp/x@$(stat -c %i app)" bs=100K count=1 status=none
    refute [ "$(ls app)" = "$before" ]

    mkdir -m 700 private private/secret
    ttlfs config private/secret size=64K
    run -0 as_nobody cat .ttlfs/budgets
    assert_line --regexp ' app$'
    refute_output --partial secret
}

@test "budgets come back after a restart, and a size too small for them is refused" {
    mount_persistent size=1M
    mkdir "$M/app"
    ttlfs config "$M/app" size=256K policy=lfu
    flood "$M/app" 100
    before=$(describe_tree "$M")
    remount size=1M
    assert_equal "$(describe_tree "$M")" "$before"
    flood "$M" 300
    assert_equal "$(in_budget "$M/app" evicted) $(in_budget "$M/app" policy)" "0 allkeys-lfu"
    unmount_fs
    assert_file_refused "budgets leave under 64K" size=300K
}
