#!/usr/bin/env bash
# Gives ccache a directory with a size, where results also go after a month without use. Each
# result is one file, so they need no units. Run it once, and set CCACHE_DIR to that directory.
# Usage: ccache.sh DIR SIZE     such as: ccache.sh ~/cache/ccache 5G
set -euo pipefail

: "${2:?usage: ccache.sh DIR SIZE}"
export CCACHE_DIR=$1
size=$2

mkdir -p "$CCACHE_DIR"
ttlfs config "$CCACHE_DIR/" size="$size"
setfattr -n user.idle -v 30d "$CCACHE_DIR"

# The budget is the limit, so ccache need not keep one. Its settings are no cache, and must neither
# expire nor be evicted. These attributes last when ccache writes the file again.
ccache --set-config max_size=0
setfattr -n user.idle -v never "$CCACHE_DIR/ccache.conf"
setfattr -n user.ttl -v never "$CCACHE_DIR/ccache.conf"
setfattr -n user.pin -v 1 "$CCACHE_DIR/ccache.conf"
