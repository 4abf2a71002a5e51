/* Following a mount's events, as .ttlfs/events gives them. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "common/protocol.h"

#define CAUSE_COUNT (CAUSE_EVICTED + 1)

/*
 * This stands for the cause when the reader was too slow and missed events. The path is then their
 * number.
 */
#define EVENTS_LOST CAUSE_COUNT

/* Its fields are private. */
struct feed {
    FILE *stream;
    char *line;
    size_t capacity;
};

/* Its text is borrowed from the feed, until the next event is read. */
struct event {
    const char *time;
    int cause; /* an enum cause, or EVENTS_LOST */
    const char *cause_name;
    char *path; /* escaped */
};

enum {
    FEED_EVENT,
    FEED_EMPTY, /* There is no event now, but more may come. */
    FEED_ENDED,
};

/* Returns 0 or a negative errno. Either way the feed can be closed. */
int feed_open(struct feed *feed, const char *mount);

/* Reports a negative errno from any of these functions, and returns the status to exit with. */
int feed_explain(const char *mount, int error);

/*
 * Reads one event. Returns one of the FEED_ results, or a negative errno.
 *
 * It never waits. A read that did would be a request left unanswered in the daemon, and a kernel
 * that limits how long those may take would abort the whole mount.
 */
int feed_next(struct feed *feed, struct event *event);

/* Waits, after FEED_EMPTY, until there may be more. Returns 0 or a negative errno. */
int feed_wait(const struct feed *feed);

void feed_close(struct feed *feed);

/* Returns the cause that the first `length` bytes of `name` spell, or -1. */
int cause_find(const char *name, size_t length);
