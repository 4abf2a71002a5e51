#!/usr/bin/env bats
# The examples that clean up after a job and that watch a heartbeat.

load helpers

@test "a job works in a directory of its own, which goes when it ends" {
    # shellcheck disable=SC2016
    run -3 timeout 20 "$ROOT/examples/job-directory.sh" 1h sh -c 'touch "$TMPDIR/part"; pwd; ls; exit 3'
    assert_line --regexp "^$M/job\."
    assert_line part
    assert_names "$M"
}

@test "a killed job's directory is left with its deadline" {
    # shellcheck disable=SC2016
    run -137 "$ROOT/examples/job-directory.sh" 1h sh -c 'touch part; kill -KILL "$PPID"'
    assert_ttl "$M"/job.*/part 3600
}

@test "a heartbeat raises one alert each time it stops, and none while it beats" {
    mount_fs
    ttlfs set --ttl 1h "$M/alive" ok
    in_background "$ROOT/examples/heartbeat-alert.sh" "$M/alive" echo stopped >log
    for _ in {1..20}; do
        ttlfs set --ttl 1h "$M/alive" ok
    done
    assert_value log ""

    set_ttl 10ms "$M/alive"
    wait_until grep -q stopped log
    ttlfs set --ttl 1h "$M/alive" ok
    wait_until grep -q "is back" log
    set_ttl 10ms "$M/alive"
    wait_until awk 'END { exit NR < 3 }' log
    assert_equal "$(xargs <log)" "stopped $M/alive is back. stopped"
}
