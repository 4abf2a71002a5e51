#include "cli/watch/prometheus.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/text/escape.h"

/* A label's value must be UTF-8, with its quotes and backslashes escaped. */
static void print_label(const char *name, const char *path)
{
    char escaped[ESCAPED_SIZE(PATH_MAX)];

    escape_text(path, escaped);
    printf("%s=\"", name);
    for (const char *each = escaped; *each; each++)
        printf("%s%c", strchr("\"\\", *each) ? "\\" : "", *each);
    putchar('"');
}

#define NAME_SIZE 64

/* Prometheus counts time in seconds. */
static bool is_time(const struct metric *metric)
{
    const char *unit = strrchr(metric->name, '_');

    return unit && strcmp(unit, "_ms") == 0;
}

/* Prints the lines that introduce a metric, and gives its name. */
static void introduce(const char *prefix, const struct metric *metric, char name[static NAME_SIZE])
{
    const size_t length = strlen(metric->name) - (is_time(metric) ? strlen("_ms") : 0);

    snprintf(name, NAME_SIZE, "%s_%.*s%s%s", prefix, (int)length, metric->name,
             is_time(metric) ? "_seconds" : "",
             strcmp(metric->kind, "counter") == 0 ? "_total" : "");
    printf("# HELP %s %s.\n# TYPE %s %s\n", name, metric->meaning, name, metric->kind);
}

static void print_value(const struct metric *metric, uint64_t value)
{
    if (is_time(metric))
        printf("} %.3f\n", (double)value / 1e3);
    else
        printf("} %" PRIu64 "\n", value);
}

static void print_of_mount(const char *mount, const struct stats *stats,
                           const struct metric *metric)
{
    char name[NAME_SIZE];

    introduce("ttlfs", metric, name);
    printf("%s{", name);
    print_label("mount", mount);
    print_value(metric, metric_value(stats, metric));
}

/* These have names of their own, since the mount's include them and a sum would count them twice.
 */
static void print_of_budgets(const char *mount, const struct budget_list *budgets,
                             const struct metric *metric)
{
    char name[NAME_SIZE];

    introduce("ttlfs_budget", metric, name);
    for (size_t i = 0; i < budgets->count; i++) {
        printf("%s{", name);
        print_label("mount", mount);
        print_label(",budget", budgets->items[i].path);
        print_value(metric, metric_value_in(&budgets->items[i].counters, metric));
    }
}

void prometheus_print(const char *mount, const struct stats *stats,
                      const struct budget_list *budgets)
{
    printf("# HELP ttlfs_info The daemon's version and policy.\n"
           "# TYPE ttlfs_info gauge\n"
           "ttlfs_info{");
    print_label("mount", mount);
    printf(",version=\"%s\",policy=\"%s\"} 1\n", stats->version, stats->policy);

    for (const struct metric *metric = NULL; (metric = metric_next(stats, metric));) {
        print_of_mount(mount, stats, metric);
        if (budgets->count > 0 && metric_is_of_budgets(metric))
            print_of_budgets(mount, budgets, metric);
    }
}
