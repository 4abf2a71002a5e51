/*
 * One call of `ttlfs run`: what the caller asked for. The command fills it in, and other modules
 * only read it.
 *
 * A result is stored as one file, an entry, in its user's home. It is written in a staging
 * directory and then renamed, so it appears, expires and is evicted whole. A lock lets only one
 * caller run the program for it.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "cli/arguments/invocation.h"
#include "cli/run/flags.h"
#include "cli/run/input.h"
#include "cli/run/key.h"

/* This ends each warning about a result that cannot be stored. */
#define NOT_CACHED "; the result is not cached"

struct request {
    const struct invocation *invocation;
    int64_t ttl_ns;
    int64_t stale_ns;       /* or NEVER */
    int64_t failure_ttl_ns; /* or 0 */
    int64_t timeout_ns;     /* or NEVER */
    enum input_level input;
    bool input_is_in_key;
    bool is_plain;
    char directory[PATH_MAX];
    struct run_key key;
};
