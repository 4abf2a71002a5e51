#!/usr/bin/env bash
# Runs a job in a scratch directory that cleans up after itself: when the job ends, or at a
# deadline if this script is killed first, even by kill -9. The job starts in that directory, so
# give it absolute paths.
# Usage: job-directory.sh LIMIT COMMAND...     such as: job-directory.sh 2h make -f ~/report.mk
set -euo pipefail

: "${2:?usage: job-directory.sh LIMIT COMMAND...}"
limit=$1
shift

mount=$(ttlfs dir)
directory=$(mktemp -d "$mount/job.XXXXXX")

# A date takes the whole tree in one step, however large. It may have gone already.
trap 'setfattr -n user.expires -v +0 "$directory" 2>/dev/null || true' EXIT
setfattr -n user.expires -v "+$limit" "$directory"

# The job's files must not be evicted under it.
setfattr -n user.pin -v 1 "$directory"

cd "$directory"
TMPDIR=$directory "$@"
