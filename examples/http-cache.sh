#!/bin/sh
# An HTTP response cache. A body is good for an hour; after 5 minutes it is still served at once,
# and fetched again in the background.
# Usage: http-cache.sh URL    `ttlfs flush --scope http` empties the cache.
set -eu

# --fail makes an error page a failure, which is neither stored nor replaces a good body.
exec ttlfs run --ttl 1h --stale 5m --scope http --no-cwd -- \
    curl --fail --silent --show-error --location --max-time 60 \
    --url "${1:?usage: http-cache.sh URL}" </dev/null
