#!/usr/bin/env bash
# A lease: a lock that frees itself if its holder dies or hangs. The holder renews it before each
# step, so a step must take less than the TTL. --nx pins it, so it cannot be evicted.
# Usage: lease.sh NAME COMMAND ITEM...    Runs COMMAND on each ITEM; exits 75 without the lease.
set -euo pipefail
: "${3:?usage: lease.sh NAME COMMAND ITEM...}"

leases=$(ttlfs dir)/leases
mkdir -p "$leases"
lease=$leases/$1
me=$(</proc/sys/kernel/random/uuid)

# hold CONDITION...
hold() {
    ttlfs set --ttl 60s "$@" "$lease" "$me" && return
    (($? == 1)) || exit 125
    echo "$lease is not ours" >&2
    exit 75 # EX_TEMPFAIL
}

hold --nx
# --if-value: if the lease ran out and another has taken it, it is theirs to renew and release.
trap 'ttlfs del --if-value "$me" "$lease" || true' EXIT
for item in "${@:3}"; do
    hold --if-value "$me"
    "$2" "$item"
done
