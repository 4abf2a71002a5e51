/* What `ttlfs top` shows: plain data that the command gathers and the screen draws. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include "cli/watch/budgets.h"
#include "cli/watch/stats.h"
#include "common/protocol.h"

#define HISTORY_SECONDS 60
#define MOST_REMOVALS   128

enum series {
    SERIES_HITS,
    SERIES_HIT_RATIO,
    SERIES_EXPIRED,
    SERIES_EVICTED,
    SERIES_COUNT
};

/* Marks a second that has no figure, such as the hit ratio when there were no lookups. */
#define NO_FIGURE (-1.0)

struct removal {
    time_t time;
    enum cause cause;
    char path[512]; /* escaped, and cut short if need be */
};

struct view {
    char mount[PATH_MAX];
    struct stats stats;
    struct budget_list budgets;
    double history[SERIES_COUNT][HISTORY_SECONDS]; /* the newest first */
    bool sees_events;
    struct removal removals[MOST_REMOVALS]; /* a ring */
    size_t removal_count; /* since the start, so it may pass the size of the ring */
};
