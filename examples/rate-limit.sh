#!/bin/sh
# A rate limiter with a fixed window, which opens at the first call.
# Usage: rate-limit.sh NAME LIMIT WINDOW COMMAND...    As in: rate-limit.sh mail 10 1m sendmail me
set -eu
: "${4:?usage: rate-limit.sh NAME LIMIT WINDOW COMMAND...}"
name=$1 limit=$2 window=$3
shift 3
[ "$limit" -ge 0 ] || exit 125

limits=$(ttlfs dir)/limits
mkdir -p "$limits"

# incr pins the counter, so eviction cannot end a window early.
calls=$(ttlfs incr --ttl "$window" "$limits/$name")
[ "$calls" -le "$limit" ] && exec "$@"
echo "$name: more than $limit calls in $window" >&2
exit 75 # EX_TEMPFAIL
