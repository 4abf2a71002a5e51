#!/usr/bin/env bash
# Runs an alert each time a heartbeat stops. The watched service beats with, say:
#     ttlfs set --ttl 90s --pin "$(ttlfs dir)/backup.alive" ok
# Usage: heartbeat-alert.sh FILE COMMAND...     such as: heartbeat-alert.sh FILE logger "no backup"
set -euo pipefail

: "${2:?usage: heartbeat-alert.sh FILE COMMAND...}"
heartbeat=$1
shift

while ttlfs wait -- "$heartbeat"; do
    "$@" || echo "The alert failed with status $?." >&2

    # One alert for each outage: nothing more until it beats again.
    until [[ -e $heartbeat ]]; do
        sleep 0.2
    done
    echo "$heartbeat is back."
done
exit 1
