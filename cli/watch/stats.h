/* A snapshot of a mount's counters, read from .ttlfs/stats. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/protocol.h"
#include "common/text/escape.h"

struct stats {
    char version[32];
    char policy[32];
    uint64_t pid;
    uint64_t pid_namespace;
    struct counters counters;

    char persist_file[ESCAPED_SIZE(PATH_MAX)]; /* escaped; empty without persist= */
    char persist_error[CONTROL_ERROR_SIZE];
    struct persist_counters persist;

    struct disk_counters disk; /* all zeros without disk= */

    char share_server[PATH_MAX]; /* escaped; empty without share= */
    char share_error[ESCAPED_SIZE(CONTROL_ERROR_SIZE)];
    struct share_counters share;
};

/* One of the counters. */
struct metric {
    const char *name;
    const char *kind;
    const char *meaning;
    size_t offset; /* private: where its value is in struct stats */
};

/*
 * Returns the counter after `metric`, or the first if that is null, or null after the last. Those
 * of persistence are left out if the mount has no database, and those of disk= or share= without
 * that.
 */
const struct metric *metric_next(const struct stats *stats, const struct metric *metric);
uint64_t metric_value(const struct stats *stats, const struct metric *metric);

/* Whether each budget has this counter, and if so, its value among a budget's. */
bool metric_is_of_budgets(const struct metric *metric);
uint64_t metric_value_in(const struct counters *counters, const struct metric *metric);

/* Sets a budget's counter by its name. One that it does not know is passed over. */
void counters_take(struct counters *counters, const char *name, const char *value);

/* Takes one snapshot. Returns 0 or a negative errno. */
int stats_read(const char *mount, struct stats *stats);

/* Reports an error from stats_read, and returns the status to exit with. */
int stats_explain(const char *mount, int error);

static inline bool stats_are_of_disk(const struct stats *stats)
{
    return stats->disk.memory_bytes > 0;
}

/* `part` as a share of `whole`, or 0 if that is 0. */
static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
