/* What `ttlfs top` knows. top.c gathers it, and top_draw.c shows it. */
#pragma once

#include "cli/watch.h"

#define HISTORY_SECONDS 60
#define MOST_REMOVALS   128

enum series {
    SERIES_HITS,
    SERIES_HIT_RATIO,
    SERIES_EXPIRED,
    SERIES_EVICTED,
    SERIES_COUNT
};

/* In a series: there is no figure, as for the hit ratio of a second without lookups. */
#define NO_FIGURE (-1.0)

struct removal {
    time_t time;
    enum cause cause;
    char path[512]; /* escaped, and cut short if need be */
};

struct view {
    char mount[PATH_MAX];
    struct stats stats;
    double history[SERIES_COUNT][HISTORY_SECONDS]; /* the newest first */
    bool sees_events;
    struct removal removals[MOST_REMOVALS]; /* a ring */
    size_t removal_count;                   /* ever */
};

/* Takes over the terminal. Returns 0, or -1 after a report. */
int screen_open(void);
void screen_draw(const struct view *view);

/* Waits that long for a key or a resize. False if the user has had enough. */
bool screen_pause(int milliseconds);

/* Gives the terminal back as it was. */
void screen_close(void);
