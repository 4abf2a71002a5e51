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
#include "cli/watch/budgets.h"
#include "cli/watch/control.h"
#include "cli/watch/prometheus.h"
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

/* What is shown: a mount, or if `budget` is not null, that one of its budgets. */
struct subject {
    char mount[PATH_MAX];
    struct stats stats; /* with the budget's policy and counters */
    struct budget_list budgets;
    const struct budget_stats *budget;
};

/* Returns null if memory ran out. */
static json_t *budgets_as_json(const struct subject *subject)
{
    json_t *array = json_array();
    int error = 0;

    for (size_t i = 0; i < subject->budgets.count; i++) {
        const struct budget_stats *budget = &subject->budgets.items[i];
        json_t *object = json_pack("{s:o, s:s}", "budget", json_from_text(budget->path), "policy",
                                   budget->policy);

        for (const struct metric *metric = NULL;
             (metric = metric_next(&subject->stats, metric)) && metric_is_of_budgets(metric);)
            error |= json_object_set_new(
                object, metric->name,
                json_integer((json_int_t)metric_value_in(&budget->counters, metric)));
        error |= json_array_append_new(array, object);
    }
    if (error)
        json_decref(array);
    return error ? NULL : array;
}

static int print_json(const struct subject *subject)
{
    const struct stats *stats = &subject->stats;
    json_t *object =
        json_pack("{s:o, s:s, s:I, s:s}", "mount", json_from_text(subject->mount), "version",
                  stats->version, "pid", (json_int_t)stats->pid, "policy", stats->policy);
    int error = 0;

    for (const struct metric *metric = NULL; (metric = metric_next(stats, metric));)
        error |= json_object_set_new(object, metric->name,
                                     json_integer((json_int_t)metric_value(stats, metric)));
    if (subject->budget)
        error |= json_object_set_new(object, "budget", json_from_text(subject->budget->path));
    else if (subject->budgets.count > 0)
        error |= json_object_set_new(object, "budgets", budgets_as_json(subject));
    if (*stats->persist_file) {
        char path[sizeof stats->persist_file];

        memcpy(path, stats->persist_file, sizeof path);
        error |= json_object_set_new(object, "persist_file", json_from_text(unescape_text(path)));
        error |= json_object_set_new(object, "persist_error", json_string(stats->persist_error));
    }
    if (*stats->share_server) {
        error |= json_object_set_new(object, "share_server", json_string(stats->share_server));
        error |= json_object_set_new(object, "share_error", json_string(stats->share_error));
    }
    if (!show_json_and_free(object) || error)
        return FAIL("cannot write the output: %m");
    putchar('\n');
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

static void print_sharing(const struct stats *stats)
{
    const struct share_counters *count = &stats->share;

    print_label("Server");
    fputs(stats->share_server, stdout);
    if (!count->share_connected)
        printf(" %s(away: %s)%s", show_colour(COLOUR_RED), stats->share_error,
               show_colour(COLOUR_PLAIN));
    putchar('\n');
    print_label("Published");
    printf("%" PRIu64 " %s(%" PRIu64 " failed)%s\n", count->share_published,
           show_colour(count->share_unpublished ? COLOUR_RED : COLOUR_PLAIN),
           count->share_unpublished, show_colour(COLOUR_PLAIN));
}

static void print_usage(uint64_t used_bytes, uint64_t size_bytes)
{
    char used[HUMAN_SIZE];
    char size[HUMAN_SIZE];

    printf("%s of %s (%.0f%%)", size_text(used_bytes, used), size_text(size_bytes, size),
           100 * share_of(used_bytes, size_bytes));
}

static void print_limits(const struct stats *stats)
{
    print_label(stats_are_of_disk(stats) ? "Disk" : "Memory");
    print_usage(stats->counters.used_bytes, stats->counters.size_bytes);
    putchar('\n');
    if (!stats_are_of_disk(stats))
        return;
    print_label("Memory");
    print_usage(stats->disk.memory_used_bytes, stats->disk.memory_bytes);
    putchar('\n');
}

static void print_runs(const struct counters *count)
{
    char saved[HUMAN_SIZE];

    print_label("Runs");
    printf("%" PRIu64 " of %" PRIu64 " replayed, saving %s", count->run_hits,
           count->run_hits + count->run_misses,
           human_seconds((int64_t)(count->run_saved_ms / 1000), saved));
    if (count->run_background_failures)
        printf(" (%" PRIu64 " failed in the background)", count->run_background_failures);
    putchar('\n');
}

static void print_budgets(const struct budget_list *budgets)
{
    for (size_t i = 0; i < budgets->count; i++) {
        print_label("Budget");
        show_escaped(budgets->items[i].path);
        fputs(": ", stdout);
        print_usage(budgets->items[i].counters.used_bytes, budgets->items[i].counters.size_bytes);
        putchar('\n');
    }
}

static int print_summary(const struct subject *subject)
{
    const struct stats *stats = &subject->stats;
    const struct counters *count = &stats->counters;
    const uint64_t lookups = count->hits + count->misses;

    print_label("Mount");
    show_escaped(subject->mount);
    printf(" (ttlfs %s, pid %" PRIu64 ")\n", stats->version, stats->pid);
    if (subject->budget) {
        print_label("Budget");
        show_escaped(subject->budget->path);
        putchar('\n');
    }
    print_limits(stats);
    print_label("Keys");
    printf("%" PRIu64 " (%" PRIu64 " with a deadline)\n", count->keys, count->keys_with_ttl);
    print_label("Hits");
    printf("%" PRIu64 " of %" PRIu64 " (%.1f%%)\n", count->hits, lookups,
           100 * share_of(count->hits, lookups));
    if (count->run_hits || count->run_misses || count->run_background_failures)
        print_runs(count);
    print_label("Expired");
    printf("%" PRIu64 " (%" PRIu64 " in the background)\n",
           count->expired_lazy + count->expired_active, count->expired_active);
    print_label("Evicted");
    printf("%" PRIu64 " (policy %s)\n", count->evicted, stats->policy);
    print_label("Rejected");
    printf("%s%" PRIu64 "%s\n", show_colour(count->rejected ? COLOUR_RED : COLOUR_PLAIN),
           count->rejected, show_colour(COLOUR_PLAIN));
    if (stats->disk.disk_lost > 0) {
        print_label("Lost");
        printf("%s%" PRIu64 "%s (their files were missing or damaged)\n", show_colour(COLOUR_RED),
               stats->disk.disk_lost, show_colour(COLOUR_PLAIN));
    }
    if (*stats->persist_file)
        print_saving(stats);
    if (*stats->share_server)
        print_sharing(stats);
    if (!subject->budget)
        print_budgets(&subject->budgets);
    return EXIT_SUCCESS;
}

/* Narrows the subject to the budget that a directory is in, if it is in one. */
static void narrow(struct subject *subject, const char *path)
{
    const struct budget_stats *budget = subject->budget = budget_around(&subject->budgets, path);

    if (!budget)
        return;
    snprintf(subject->stats.policy, sizeof subject->stats.policy, "%s", budget->policy);
#define X(name, kind, meaning) subject->stats.counters.name = budget->counters.name;
    BUDGET_COUNTERS(X)
#undef X
}

static int show(const struct invocation *invocation, struct subject *subject)
{
    char below[PATH_MAX];

    if (control_find_directory(invocation->operands[0], subject->mount, below) != 0)
        return STATUS_FAILED;
    int error = stats_read(subject->mount, &subject->stats);
    if (!error)
        error = budgets_read(subject->mount, &subject->budgets);
    if (error)
        return stats_explain(subject->mount, error);

    if (flag_value(invocation, PROMETHEUS)) {
        prometheus_print(subject->mount, &subject->stats, &subject->budgets);
        return EXIT_SUCCESS;
    }
    narrow(subject, below);
    return flag_value(invocation, JSON) ? print_json(subject) : print_summary(subject);
}

static int run(const struct invocation *invocation)
{
    struct subject subject = {0};

    if (check_exclusive(invocation, JSON, PROMETHEUS) != 0)
        return STATUS_FAILED;
    const int status = show(invocation, &subject);
    budgets_free(&subject.budgets);
    return status;
}

const struct command stats_command = {
    .name = "stats",
    .synopsis = "[--json | --prometheus] [DIR]",
    .summary = "Summarise a mount's memory, hits, expiries and evictions",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
