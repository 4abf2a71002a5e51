/* ttlfs stats: one snapshot of the counters, for people, for programs or for Prometheus. */
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/show.h"
#include "cli/watch/control.h"
#include "cli/watch/stats.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/escape.h"
#include "common/text/parse.h"

enum {
    JSON,
    PROMETHEUS
};

static const struct flag flags[] = {
    [JSON] = {"json", 0, NULL, "Print one object"},
    [PROMETHEUS] = {"prometheus", 0, NULL, "Print Prometheus's text format"},
    {NULL, 0, NULL, NULL},
};

static int print_json(const char *mount, const struct stats *stats)
{
    json_t *object =
        json_pack("{s:o, s:s, s:I, s:s}", "mount", json_from_text(mount), "version", stats->version,
                  "pid", (json_int_t)stats->pid, "policy", stats->policy);
    int error = 0;

    for (const struct metric *metric = NULL; (metric = metric_next(stats, metric));)
        error |= json_object_set_new(object, metric->name,
                                     json_integer((json_int_t)metric_value(stats, metric)));
    if (*stats->persist_file) {
        char path[sizeof stats->persist_file];

        memcpy(path, stats->persist_file, sizeof path);
        error |= json_object_set_new(object, "persist_file", json_from_text(unescape_text(path)));
        error |= json_object_set_new(object, "persist_error", json_string(stats->persist_error));
    }
    if (!show_json_and_free(object) || error)
        return FAIL("cannot write the output: %m");
    putchar('\n');
    return EXIT_SUCCESS;
}

/* A label's value must be UTF-8, with its quotes and backslashes escaped. */
static void print_mount_label(const char *mount)
{
    char escaped[ESCAPED_SIZE(PATH_MAX)];

    escape_text(mount, escaped);
    fputs("mount=\"", stdout);
    for (const char *each = escaped; *each; each++)
        printf("%s%c", strchr("\"\\", *each) ? "\\" : "", *each);
    putchar('"');
}

static int print_prometheus(const char *mount, const struct stats *stats)
{
    printf("# HELP ttlfs_info The daemon's version and policy.\n"
           "# TYPE ttlfs_info gauge\n"
           "ttlfs_info{");
    print_mount_label(mount);
    printf(",version=\"%s\",policy=\"%s\"} 1\n", stats->version, stats->policy);

    for (const struct metric *metric = NULL; (metric = metric_next(stats, metric));) {
        const uint64_t value = metric_value(stats, metric);
        const char *unit = strrchr(metric->name, '_');
        const bool is_time = unit && strcmp(unit, "_ms") == 0; /* Prometheus counts in seconds. */
        const char *suffix = strcmp(metric->kind, "counter") == 0 ? "_total" : "";
        char name[64];

        snprintf(name, sizeof name, "ttlfs_%.*s%s",
                 (int)(is_time ? (size_t)(unit - metric->name) : strlen(metric->name)),
                 metric->name, is_time ? "_seconds" : suffix);
        printf("# HELP %s %s.\n# TYPE %s %s\n%s{", name, metric->meaning, name, metric->kind, name);
        print_mount_label(mount);
        if (is_time)
            printf("} %.3f\n", (double)value / 1e3);
        else
            printf("} %" PRIu64 "\n", value);
    }
    return EXIT_SUCCESS;
}

static const char *size_text(uint64_t bytes, char text[static HUMAN_SIZE])
{
    if (show_is_for_people())
        return human_bytes(bytes, text);
    snprintf(text, HUMAN_SIZE, "%" PRIu64, bytes);
    return text;
}

static void print_label(const char *label)
{
    printf("%s%-10s%s", show_colour(COLOUR_BOLD), label, show_colour(COLOUR_PLAIN));
}

static void print_saving(const struct stats *stats)
{
    const struct persist_counters *count = &stats->persist;
    const bool is_failing = strcmp(stats->persist_error, CONTROL_NO_ERROR) != 0;
    char date[TIME_TEXT_SIZE] = "none yet";

    if (count->persist_last_commit_ms)
        format_date((int64_t)count->persist_last_commit_ms * MILLISECOND, date);
    print_label("Database");
    printf("%s\n", stats->persist_file);
    print_label("Lag");
    printf("%.1f s (%" PRIu64 " waiting)\n", (double)count->persist_lag_ms / 1e3,
           count->persist_pending);
    print_label("Commits");
    printf("%" PRIu64 " (last: %s)\n", count->persist_commits, date);
    print_label("Errors");
    printf("%s%" PRIu64, show_colour(is_failing ? COLOUR_RED : COLOUR_PLAIN),
           count->persist_errors);
    if (is_failing)
        printf(" (now: %s)", stats->persist_error);
    printf("%s\n", show_colour(COLOUR_PLAIN));
}

static int print_summary(const char *mount, const struct stats *stats)
{
    const struct counters *count = &stats->counters;
    const uint64_t lookups = count->hits + count->misses;
    char used[HUMAN_SIZE];
    char size[HUMAN_SIZE];

    print_label("Mount");
    show_escaped(mount);
    printf(" (ttlfs %s, pid %" PRIu64 ")\n", stats->version, stats->pid);
    print_label("Memory");
    printf("%s of %s (%.0f%%)\n", size_text(count->used_bytes, used),
           size_text(count->size_bytes, size),
           100 * share_of(count->used_bytes, count->size_bytes));
    print_label("Keys");
    printf("%" PRIu64 " (%" PRIu64 " with a deadline)\n", count->keys, count->keys_with_ttl);
    print_label("Hits");
    printf("%" PRIu64 " of %" PRIu64 " (%.1f%%)\n", count->hits, lookups,
           100 * share_of(count->hits, lookups));
    print_label("Expired");
    printf("%" PRIu64 " (%" PRIu64 " in the background)\n",
           count->expired_lazy + count->expired_active, count->expired_active);
    print_label("Evicted");
    printf("%" PRIu64 " (policy %s)\n", count->evicted, stats->policy);
    print_label("Rejected");
    printf("%s%" PRIu64 "%s\n", show_colour(count->rejected ? COLOUR_RED : COLOUR_PLAIN),
           count->rejected, show_colour(COLOUR_PLAIN));
    if (*stats->persist_file)
        print_saving(stats);
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    const bool as_json = flag_value(invocation, JSON);
    const bool as_prometheus = flag_value(invocation, PROMETHEUS);
    char mount[PATH_MAX];
    struct stats stats;

    if (check_exclusive(invocation, JSON, PROMETHEUS) != 0)
        return STATUS_FAILED;
    if (control_find_mount(invocation->operands[0], mount) != 0)
        return STATUS_FAILED;
    const int error = stats_read(mount, &stats);
    if (error)
        return stats_explain(mount, error);

    if (as_json)
        return print_json(mount, &stats);
    if (as_prometheus)
        return print_prometheus(mount, &stats);
    return print_summary(mount, &stats);
}

const struct command stats_command = {
    .name = "stats",
    .synopsis = "[--json | --prometheus] [DIR]",
    .summary = "Summarise a mount's memory, hits, expiries and evictions",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
