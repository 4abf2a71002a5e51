#!/usr/bin/env bats
# The recipes that put a limit on other tools' caches, each with the real tool under eviction.

load helpers

example() {
    timeout 60 "$ROOT/examples/$1.sh" "${@:2}"
}

evicted_in() {
    ttlfs stats --json "$1" | jq .evicted
}

# crowd_out DIR PATH: writes other keys in the directory, and succeeds once the path has gone.
crowd_out() {
    put 32K "$1/filler-$RANDOM" 2>/dev/null
    is_gone "$2"
}

@test "git-clones.sh keeps whole clones, and clones again one that was evicted" {
    mount_fs
    export GIT_CONFIG_GLOBAL=/dev/null
    for i in {1..5}; do
        git init --quiet "origin$i"
        head -c 200K /dev/urandom | split -b 10K - "origin$i/part"
        git -C "origin$i" add .
        git -C "origin$i" -c user.name=test -c user.email=test@localhost commit --quiet -m first
    done
    for i in 1 2 3 4 5 1; do
        clone=$(example git-clones "$M/clones" 2M "file://$T/origin$i")
        diff -r --exclude .git "origin$i" "$clone"
        for each in "$M"/clones/*; do
            git --git-dir="$each/.git" fsck --full
        done
    done
    assert [ "$(evicted_in "$M/clones")" -gt 0 ]
    assert [ "$(find "$M/clones" -mindepth 1 -maxdepth 1 | wc -l)" -lt 5 ]
}

@test "ccache.sh gives right objects under eviction, and keeps ccache's settings" {
    mount_fs ttl=1h
    export CCACHE_DIR=$M/ccache
    example ccache "$CCACHE_DIR" 256K
    ccache --set-config compression=false
    for round in 1 2; do
        for i in {1..12}; do
            echo "const char data${i}[30000] = {$i};" >"$i.c"
            ccache gcc -c "$i.c" -o "cached-$round-$i.o"
        done
    done
    ccache gcc -c 12.c -o again.o
    for i in {1..12}; do
        gcc -c "$i.c"
        cmp "$i.o" "cached-1-$i.o"
        cmp "$i.o" "cached-2-$i.o"
    done
    cmp 12.o again.o
    assert [ "$(evicted_in "$CCACHE_DIR")" -gt 0 ]
    assert [ "$(ccache --print-stats | awk '$1 == "direct_cache_hit" { print $2 }')" -gt 0 ]
    assert_equal "$(ccache --get-config compression)" false
    assert_no_ttl "$CCACHE_DIR/ccache.conf"
}

@test "npm-cache.sh lets npx run a package, with no network, after its tree was evicted" {
    mount_fs
    export npm_config_cache=$M/npm npm_config_offline=true npm_config_update_notifier=false
    example npm-cache "$npm_config_cache" 1M
    mkdir package
    for i in {1..20}; do
        printf 'module.exports = %d; // %10000s\n' "$i" '' >"package/part$i.js"
    done
    # shellcheck disable=SC2016 # node expands it
    printf '%s\n' '#!/usr/bin/env node' 'let sum = 0;' \
        'for (let i = 1; i <= 20; i++) sum += require(`./part${i}.js`);' 'console.log(sum);' \
        >package/sum.js
    echo '{"name": "sum", "version": "1.0.0", "bin": {"sum": "sum.js"}}' >package/package.json
    tar -czf sum.tgz package

    run -0 timeout 60 npx --yes --package "$T/sum.tgz" sum
    assert_line 210
    tree=$(echo "$M"/npm/_npx/*)
    assert [ -s "$tree/node_modules/sum/part20.js" ]
    wait_until crowd_out "$M/npm" "$tree/node_modules/sum/part1.js"
    assert is_gone "$tree"
    run -0 timeout 60 npx --yes --package "$T/sum.tgz" sum
    assert_line 210
}

@test "sqlite-session.sh keeps an open database through eviction and past its idle time" {
    mount_fs size=1M,ttl=1s
    mkfifo commands
    in_background sh -c "exec '$ROOT/examples/sqlite-session.sh' report 1s <commands >answers 2>&1"
    exec 7>commands
    echo 'PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES (42);' >&7
    wait_until test -s "$M/sqlite/report/db-wal"
    let_pass 5100 # It is no longer being built, so only its handles protect it.
    put 100K "$M"/key{1..20}
    assert [ "$(counter evicted)" -gt 0 ]
    assert_equal "$(sqlite3 "$M/sqlite/report/db" 'SELECT v FROM t; PRAGMA integrity_check')" $'42\nok'
    exec 7>&-
    assert_exits 0 "$!"
    wait_until is_gone "$M/sqlite/report"
}
