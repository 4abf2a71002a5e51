#!/usr/bin/env bash
# A first look at ttlfs: one key expires, and another is evicted. `make run` runs this.
set -euo pipefail

# Prints a command as it would be typed, and runs it.
show() {
    printf '$ %s\n' "$1"
    eval "$1" 2>&1 || true
}

M=$(ttlfs dir)
echo "The default mount is M=$M"

printf '\nA key expires:\n'
# shellcheck disable=SC2016 # show expands these
{
    show 'echo hello > "$M/greeting"'
    show 'setfattr -n user.ttl -v 2 "$M/greeting"'
    show 'cat "$M/greeting"'
    show 'sleep 2; cat "$M/greeting"'
}

printf '\nA key is evicted, on a small mount of its own so that none of yours is:\n'
S=$(mktemp -d)
trap 'ttlfs umount "$S"; rmdir "$S"' EXIT
# shellcheck disable=SC2016
{
    show 'ttlfs mount "$S" -o size=1M,policy=allkeys-lru'
    show 'for key in first second third; do head -c 400K /dev/zero > "$S/$key"; done'
    show 'ls "$S"'
    show 'grep evicted "$S/.ttlfs/stats"'
}

printf '\nttlfs is still mounted on %s\nTo unmount it: %q umount\n' "$M" "$(command -v ttlfs)"
