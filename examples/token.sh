#!/bin/sh
# A token that is cached until a minute before it expires, and for 12 hours at most.
# Usage: token.sh COMMAND...    COMMAND prints {"access_token": "...", "expires_in": SECONDS}.
set -eu
: "${1:?usage: token.sh COMMAND...}"

# shellcheck disable=SC2016 # the inner shell expands these
exec ttlfs run --ttl 12h --scope tokens --no-cwd -- sh -ec '
    reply=$("$@")
    printf %s "$reply" | jq -e "[.expires_in - 60, 0] | max" >"$TTLFS_EXPIRES_FILE"
    printf %s "$reply" | jq -er .access_token
' token "$@" </dev/null
