#!/usr/bin/env bash
# Memoizing a bash function.
# Usage: memoize.sh DIR    Counts the files below DIR, at most every 10 minutes.
set -euo pipefail

# memoize TTL FUNCTION [ARGUMENT...]
# The function's text is part of the key, so editing it starts afresh. It runs in a new shell, and
# sees only what is exported; add --env NAME for each variable that it depends on.
memoize() {
    ttlfs run --ttl "$1" -- \
        bash -euo pipefail -c "$(declare -f "$2"); \"\$@\"" "$2" "${@:2}" </dev/null
}

count_files() {
    find "$1" -type f -printf . | wc -c
}

memoize 10m count_files "${1:?usage: memoize.sh DIR}"
