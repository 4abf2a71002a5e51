#!/bin/sh
# Runs a command at most once an hour, however often cron asks. A failure is tried again next time.
# Usage: once-an-hour.sh NAME COMMAND...
#   * * * * *  disk-is-full && once-an-hour.sh disk-alert notify 'The disk is full'
set -eu
: "${2:?usage: once-an-hour.sh NAME COMMAND...}"

marks=$(ttlfs dir)/once-an-hour
mkdir -p "$marks"
mark=$marks/$1
shift

# Callers that overlap share one run. The mark holds the command's output.
exec ttlfs set --nx --ttl 1h --pin "$mark" -- "$@"
