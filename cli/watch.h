/*
 * Reading a mount's control files. All of this goes by the path of the mount's root, so that a
 * watcher holds nothing open between readings, and does not keep the mount from being unmounted.
 */
#pragma once

#include "cli/cli.h"
#include "common/protocol.h"
#include "common/text/escape.h"

/* watch.c */

/* Finds the root of the mount that `directory`, or null, is on. Returns 0, or -1 after a report. */
int watch_locate(const char *directory, char mount[static PATH_MAX]);

/* After a read failed: whether the mount has gone in good order. It may wait a second to know. */
bool watch_has_ended(const char *mount);

/* Opens a control file, or with "." their directory. Returns -1 with errno set. */
int watch_open(const char *mount, const char *name, int flags);

/* The same, as a stream to read. Returns null with errno set. */
FILE *watch_open_stream(const char *mount, const char *name, int flags);

/* watch_stats.c */

struct stats {
    char version[32];
    char policy[32];
    uint64_t pid;
    uint64_t pid_namespace;
    struct counters counters;

    char persist_file[ESCAPED_SIZE(PATH_MAX)]; /* escaped; empty without persist= */
    char persist_error[CONTROL_ERROR_SIZE];
    struct persist_counters persist;
};

/* One of the counters. */
struct metric {
    const char *name;
    const char *kind;
    const char *meaning;
    size_t offset; /* in struct stats */
};

/* The counters that the mount has, in order: null for the first, and after the last. */
const struct metric *metric_next(const struct stats *stats, const struct metric *metric);
uint64_t metric_value(const struct stats *stats, const struct metric *metric);

/* Takes one snapshot. Returns false with errno set. */
bool stats_read(const char *mount, struct stats *stats);

/* `part` as a share of `whole`, or 0 if that is 0. */
static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* watch_events.c */

#define CAUSE_COUNT (CAUSE_EVICTED + 1)

/* In place of a cause: the reader was too slow. The event's path is the number that it missed. */
#define EVENTS_LOST CAUSE_COUNT

struct feed {
    FILE *stream;
    char *line;
    size_t capacity;
};

/* Its text is the feed's, until the next event is read. */
struct event {
    const char *time;
    int cause; /* an enum cause, or EVENTS_LOST */
    const char *cause_name;
    char *path; /* escaped */
};

enum feed_result {
    FEED_EVENT,
    FEED_EMPTY, /* for now */
    FEED_ENDED,
    FEED_FAILED, /* with errno set */
};

/* Returns false with errno set. Either way the feed can be closed. */
bool feed_open(struct feed *feed, const char *mount);

/*
 * Never waits. A read that did would be a request left unanswered in the daemon, and a kernel that
 * limits how long those may take would abort the whole mount.
 */
enum feed_result feed_next(struct feed *feed, struct event *event);

/* After FEED_EMPTY: waits until there may be more. Returns false with errno set. */
bool feed_wait(const struct feed *feed);

void feed_close(struct feed *feed);

/* Reports why a feed would not open, and returns the status to exit with. */
int feed_explain(const char *mount);

/* The cause that the first `length` bytes of `name` spell, or -1. */
int cause_find(const char *name, size_t length);

/* Undoes escape_text in place, and returns `text`. */
char *unescape(char *text);
