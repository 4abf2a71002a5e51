/*
 * Connecting to the server, logging in, and asking it to report changes. A host's name can take any
 * time to resolve, so each attempt has a thread of its own, which shares nothing with the daemon.
 */
#pragma once

#include "common/protocol.h"
#include "fs/options/options.h"
#include "fs/share/connection.h"

#define INVALIDATION_CHANNEL "__redis__:invalidate"

struct dial_result {
    /* In RESP2 a connection that is subscribed can run no commands, so it takes two. */
    struct connection commands, invalidations;
    uint64_t largest_value;
    char fault[CONTROL_ERROR_SIZE]; /* empty after a success */
};

/* Starts an attempt, which writes to the eventfd `bell` when it ends. Returns null on failure. */
struct dial *dial_start(const struct share_options *options, int bell);

/* If the attempt has ended: frees it, gives its result, and returns true. */
bool dial_finish(struct dial *dial, struct dial_result *result);

/* Leaves the attempt to free itself. */
void dial_abandon(struct dial *dial);
