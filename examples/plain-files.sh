#!/bin/sh
# A cache made of nothing but cat, > and setfattr.
# Usage: plain-files.sh DIR    Prints how much disk DIR takes, measuring at most every 5 minutes.
set -eu

directory=$(realpath "${1:?usage: plain-files.sh DIR}")
cache=$(ttlfs dir)/disk-usage
mkdir -p "$cache"
setfattr -n user.ttl -v 5m "$cache" # Every file written here lives 5 minutes.
key=$cache/$(printf %s "$directory" | sha256sum | cut -c-64)

# Read first and ask later: a key can expire between a test and a read. If another caller is just
# writing it, cat waits for the whole value.
if ! cat "$key" 2>/dev/null; then
    size=$(du -sh "$directory") # Not `du >"$key"`, which would store the output of a failure too.
    echo "$size" >"$key"
    echo "$size"
fi
