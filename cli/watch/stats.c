/* Reading .ttlfs/stats. The daemon may be of another version, so unknown names are passed over. */
#include "cli/watch/stats.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fail.h"
#include "cli/watch/control.h"
#include "common/util.h"

static const struct metric metrics[] = {
#define X(name, kind, meaning) {#name, #kind, meaning, offsetof(struct stats, counters.name)},
    STORE_COUNTERS(X)
#undef X
#define X(name, kind, meaning) {#name, #kind, meaning, offsetof(struct stats, persist.name)},
        PERSIST_COUNTERS(X)
#undef X
#define X(name, kind, meaning) {#name, #kind, meaning, offsetof(struct stats, disk.name)},
            DISK_COUNTERS(X)
#undef X
#define X(name, kind, meaning) {#name, #kind, meaning, offsetof(struct stats, share.name)},
                SHARE_COUNTERS(X)
#undef X
};

static bool applies(const struct stats *stats, const struct metric *metric)
{
    if (metric->offset >= offsetof(struct stats, share))
        return *stats->share_server;
    if (metric->offset >= offsetof(struct stats, disk))
        return stats_are_of_disk(stats);
    return metric->offset < offsetof(struct stats, persist) || *stats->persist_file;
}

const struct metric *metric_next(const struct stats *stats, const struct metric *metric)
{
    for (metric = metric ? metric + 1 : metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        if (applies(stats, metric))
            return metric;
    }
    return NULL;
}

uint64_t metric_value(const struct stats *stats, const struct metric *metric)
{
    return *(const uint64_t *)(const void *)((const char *)stats + metric->offset);
}

bool metric_is_of_budgets(const struct metric *metric)
{
#define X(name, kind, meaning) #name,
    static const char *const names[] = {BUDGET_COUNTERS(X)};
#undef X

    return (size_t)(metric - metrics) < COUNT_OF(names); /* They come first. */
}

uint64_t metric_value_in(const struct counters *counters, const struct metric *metric)
{
    const size_t offset = metric->offset - offsetof(struct stats, counters);

    return *(const uint64_t *)(const void *)((const char *)counters + offset);
}

void counters_take(struct counters *counters, const char *name, const char *value)
{
#define X(counter, kind, meaning)                                                                  \
    if (strcmp(name, #counter) == 0)                                                               \
        counters->counter = strtoull(value, NULL, 10);
    BUDGET_COUNTERS(X)
#undef X
}

static void take(struct stats *stats, const char *name, const char *value)
{
#define TAKE_TEXT(member)                                                                          \
    if (strcmp(name, #member) == 0)                                                                \
    snprintf(stats->member, sizeof stats->member, "%s", value)

    const uint64_t number = strtoull(value, NULL, 10);

    TAKE_TEXT(version);
    TAKE_TEXT(policy);
    TAKE_TEXT(persist_file);
    TAKE_TEXT(persist_error);
    TAKE_TEXT(share_server);
    TAKE_TEXT(share_error);
    if (strcmp(name, "pid") == 0)
        stats->pid = number;
    if (strcmp(name, "pid_namespace") == 0)
        stats->pid_namespace = number;
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        if (strcmp(name, metrics[i].name) == 0)
            memcpy((char *)stats + metrics[i].offset, &number, sizeof number);
    }
}

int stats_read(const char *mount, struct stats *stats)
{
    FILE *stream;
    char line[sizeof stats->persist_file + 32];

    int error = control_open_stream(mount, "stats", 0, &stream);
    if (error)
        return error;
    *stats = (struct stats){0};
    for (char *value; (value = fgets(line, sizeof line, stream));) {
        const char *name = strsep(&value, " ");
        if (value)
            take(stats, name, strsep(&value, "\n"));
    }
    return control_close_stream(stream, 0);
}

int stats_explain(const char *mount, int error)
{
    return FAIL("cannot read the stats of %s: %s", mount, strerror(-error));
}
