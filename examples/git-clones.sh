#!/usr/bin/env bash
# Keeps clones of git repositories within a size, and prints the path of one that is up to date.
# The least recently used clone goes whole, so none is ever left with objects missing.
# Usage: git-clones.sh DIR SIZE URL     such as: git-clones.sh ~/cache/clones 5G "$url"
set -euo pipefail

: "${3:?usage: git-clones.sh DIR SIZE URL}"
clones=$1
size=$2
url=$3

mkdir -p "$clones"
ttlfs config "$clones/" size="$size" unit=1

# Callers take turns, so that none replaces a clone that another has just been given.
exec 9<"$clones"
flock 9

clone=$clones/$(sha256sum <<<"$url" | cut -c -16)
if ! git --git-dir="$clone/.git" --work-tree="$clone" pull --quiet 2>/dev/null; then
    # Under a name of its own, a clone that fails half way is never taken for a whole one.
    draft=$(mktemp -d "$clones/draft.XXXXXX")
    trap 'rm -rf "$draft"' EXIT
    git clone --quiet -- "$url" "$draft"
    rm -rf "$clone"
    mv -T "$draft" "$clone"
fi
echo "$clone"
