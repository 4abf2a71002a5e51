#!/bin/sh
# A cache made of nothing but cat, echo and setfattr.
# Usage: plain-files.sh DIR    Prints how much disk DIR takes, measuring at most every 5 minutes.
set -eu

directory=$(realpath "${1:?usage: plain-files.sh DIR}")
cache=$(ttlfs dir)/disk-usage
mkdir -p "$cache"
setfattr -n user.ttl -v 5m "$cache" # Every file written here lives 5 minutes.
key=$cache/$(printf %s "$directory" | sha256sum | cut -c-64)

# Read first and ask later: a key can expire between a test and a read. One that another caller is
# just writing is still empty.
if ! size=$(cat "$key" 2>/dev/null) || [ -z "$size" ]; then
    size=$(du -sh "$directory")
    echo "$size" >"$key"
fi
echo "$size"
