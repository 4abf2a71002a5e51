#!/usr/bin/env bash
# Runs the benchmark in a scratch directory, and leaves nothing behind but the chart.
#
#   SECTIONS       which to run, of: client shell run idle memory hits remaking persist disk stalls
#                  groups share events scale (default: all)
#   QUICK=1        tiny counts, to see that the benchmark works
#   REDIS_SERVER   the Redis or Valkey to run (default: redis-server)
#   TRACES         a directory of NAME.txt or NAME.txt.xz, with a key's number on each line
#   REQUESTS       how many of each trace to replay (default: 100000)
#   DISK           a directory on a real disk, with 12 GiB free (default: /var/tmp)
#   CHART          where to draw the chart (default: build/bench.svg)
set -euo pipefail
shopt -s nullglob

here=$(dirname "$(realpath "$0")")
chart=$(realpath -m "${CHART:-build/bench.svg}")
read -ra sections <<<"${SECTIONS-}"
[[ ${QUICK-} != 0 ]] || unset QUICK

server=$(command -v "${REDIS_SERVER:-redis-server}") || {
    echo "bench: cannot find ${REDIS_SERVER:-redis-server}" >&2
    exit 1
}
REDIS_SERVER=$(realpath --no-symlinks "$server") # Redis acts on the name that it is run by.
POLICIES=$(ttlfs mount --help | grep -oE '(allkeys|volatile)-[a-z]+' | sort -u)
scratch=$(mktemp -d /dev/shm/ttlfs-bench.XXXXXX)
DISK=$(mktemp -d "$(realpath "${DISK:-/var/tmp}")/ttlfs-bench.XXXXXX")
export REDIS_SERVER POLICIES DISK TTLFS_DIR=$scratch/default LC_ALL=C
export HOME=$scratch # where ttlfs remembers the options of persistent mounts
unset TTLFS_OPTIONS TTLFS_TTL TTLFS_SCOPE TTLFS_PLAIN

# The servers die with bench. A mount stays only if its daemon crashed or is slow to go.
clean_up() {
    local job mount
    for job in $(jobs -p); do
        kill "$job" 2>/dev/null || true
    done
    wait
    for mount in $(findmnt --list --noheadings --output TARGET | grep -F "$scratch/"); do
        fusermount3 -uzq "$mount" || true
    done
    rm -rf --one-file-system "$scratch" "$DISK"
}
trap clean_up EXIT

describe_machine() {
    cat <<END
# Benchmark${QUICK:+: a QUICK run, whose counts are too small for its figures to mean anything}

- Machine: $(lscpu | sed -n '/^Model name: */{s///p;q}'), $(nproc) cores, $(free -g | awk '/^Mem/ { print $2 }') GiB
- Kernel: $(uname -srm)
- Versions: $(ttlfs --version); $("$REDIS_SERVER" --version | cut -d' ' -f1-3); $(bindfs --version | sed -n 1p); bash $BASH_VERSION
END
}

unpack_traces() {
    local trace name
    mkdir "$scratch/traces"
    [[ -n ${TRACES-} ]] || return 0
    for trace in "$TRACES"/*.txt{,.xz}; do
        name=${trace##*/}
        xz --decompress --stdout --force "$trace" >"$scratch/traces/${name%.txt*}"
    done
}

describe_machine
unpack_traces
cd "$scratch"
bench "${sections[@]}" </dev/null & # in the background, so that a signal need not wait for it
wait $!

if [[ -s chart.tsv ]]; then
    mkdir -p "$(dirname "$chart")"
    tr -d '`' <chart.tsv >bars.tsv
    gnuplot -e "note = '${QUICK:+ (a quick run: not to be quoted)}'" "$here/chart.gnuplot" >"$chart"
    echo "Drew $chart" >&2
fi
