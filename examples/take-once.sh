#!/bin/sh
# Takes a value exactly once, however many callers try: a job from a queue, or a one-time token.
# Usage: take-once.sh NAME    Prints the key NAME of the default mount and removes it, or exits 1.
set -eu

key=$(ttlfs dir)/${1:?usage: take-once.sh NAME}
mine=$key.taken.$$

# Only one caller's rename can succeed. Reading comes second, and waits if `>` is still writing.
mv -T "$key" "$mine" 2>/dev/null || exit 1
trap 'rm -f "$mine"' EXIT
cat "$mine"
