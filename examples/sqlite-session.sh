#!/usr/bin/env bash
# Opens a scratch SQLite database that goes, with its journal or log, once nobody has had it open
# for a while. It is never evicted or expired while it is open.
# Usage: sqlite-session.sh NAME IDLE [SQL...]     such as: sqlite-session.sh report 1h
set -euo pipefail

: "${2:?usage: sqlite-session.sh NAME IDLE [SQL...]}"
directory=$(ttlfs dir)/sqlite/$1
idle=$2
shift 2

# A log without its database, or the reverse, would corrupt the next one, so they are one unit.
mkdir -p "$directory"
setfattr -n user.unit -v 0 "$directory"
setfattr -n user.ttl -v never "$directory"
setfattr -n user.idle -v "$idle" "$directory"

exec sqlite3 "$directory/db" "$@"
