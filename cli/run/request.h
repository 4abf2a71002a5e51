/*
 * One call of `ttlfs run`: what the caller asked for. The command fills it in, and the modules in
 * this directory only read it.
 *
 * A result is stored as one file, an entry, in its user's home on the mount:
 * DIR/ttlfs-run-UID/SCOPE-KEY. It is written in the staging directory and then renamed, so it
 * appears, expires and is evicted whole. A lock lets only one caller run the program for it.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "cli/arguments/invocation.h"
#include "cli/run/input.h"

/* This ends each warning about a result that cannot be stored. */
#define NOT_CACHED "; the result is not cached"

/* An entry's name is the hash of its scope, a dash, and the hash of everything that matters. */
#define SCOPE_DIGITS    16
#define KEY_DIGITS      48
#define ENTRY_NAME_SIZE (SCOPE_DIGITS + 1 + KEY_DIGITS + 1)

enum run_flag {
    RUN_TTL,
    RUN_STALE,
    RUN_SCOPE,
    RUN_ENV,
    RUN_MODTIME,
    RUN_NO_CWD,
    RUN_STDIN,
    RUN_CACHE_FAILURES,
    RUN_FORCE,
    RUN_WARM,
    RUN_FORGET,
    RUN_CACHED_ONLY,
    RUN_DIR,
};

struct request {
    const struct invocation *invocation;
    int64_t ttl_ns;
    int64_t stale_ns;       /* or NEVER */
    int64_t failure_ttl_ns; /* or 0 */
    enum input_level input;
    bool input_is_in_key;
    char directory[PATH_MAX];
    char name[ENTRY_NAME_SIZE];
};
