#!/bin/sh
# A prompt segment that never waits: how many files git sees as changed. It is blank at first, and
# then shows the last count while a new one is made in the background.
# Usage: PS1='\w $(prompt.sh)\$ '

# shellcheck disable=SC2016 # the inner shell expands these
ttlfs run --ttl 1h --stale 2s --cached-only --warm --scope prompt -- sh -c '
    changed=$(git --no-optional-locks status --porcelain 2>/dev/null | wc -l)
    [ "$changed" -eq 0 ] || printf "*%d " "$changed"
' </dev/null || true
