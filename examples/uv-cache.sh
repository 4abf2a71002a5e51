#!/usr/bin/env bash
# Gives uv a cache with a size. Run it once, and set UV_CACHE_DIR to that directory.
# Usage: uv-cache.sh DIR SIZE     such as: uv-cache.sh ~/cache/uv 10G
set -euo pipefail

: "${2:?usage: uv-cache.sh DIR SIZE}"
cache=$1
size=$2

mkdir -p "$cache/archive-v0"

# uv unpacks each package in a temporary directory in its cache's root, and then renames that into
# archive-v0. It is a unit in both places, so it is never evicted in part.
ttlfs config "$cache/" size="$size" unit=1
ttlfs config "$cache/archive-v0" unit=1
