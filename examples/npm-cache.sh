#!/usr/bin/env bash
# Gives npm a cache with a size. Run it once, and set npm_config_cache to that directory.
# Usage: npm-cache.sh DIR SIZE     such as: npm-cache.sh ~/cache/npm 2G
set -euo pipefail

: "${2:?usage: npm-cache.sh DIR SIZE}"
cache=$1
size=$2

mkdir -p "$cache/_npx"
ttlfs config "$cache/" size="$size"

# npm checks each download that it has kept, and fetches it again if it has gone, so those may go
# singly. But npx trusts a tree that it has installed, so each of those must go whole.
ttlfs config "$cache/_npx" unit=1
