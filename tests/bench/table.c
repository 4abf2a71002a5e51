/* The report. Every table's last column holds the row's targets. */
#include <stdarg.h>

#include "tests/bench/bench.h"

#define CHART_DATA "chart.tsv"

static bool row_has_target;

void table(const char *title, const char *note, const char *columns)
{
    printf("\n## %s\n\n%s\n\n| %s | Target |\n|---|", title, note, columns);
    for (const char *bar = strchr(columns, '|'); bar; bar = strchr(bar + 1, '|'))
        fputs("--:|", stdout);
    puts("---|");
}

void cell(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("| ", stdout);
    vprintf(format, arguments);
    putchar(' ');
    va_end(arguments);
}

void cell_time(double us)
{
    if (us < 1e3)
        cell("%.1f µs", us);
    else
        cell("%.2f ms", us / 1e3);
}

void target(bool met, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs(row_has_target ? "; " : "| ", stdout);
    vprintf(format, arguments);
    fputs(met ? ": met" : ": **missed**", stdout);
    va_end(arguments);
    row_has_target = true;
}

void row_end(void)
{
    puts(row_has_target ? " |" : "| |");
    row_has_target = false;
    CHECK(fflush(stdout) == 0 && !ferror(stdout));
}

void comparison_table(const char *title, const char *note)
{
    char text[512];

    FORMAT(text, "%s In brackets, how many times as fast ttlfs is; losses are in bold.", note);
    table(title, text, "Call | ttlfs | Redis | bindfs | tmpfs");
}

static void chart(const char *label, double ratio)
{
    FILE *data = fopen(CHART_DATA, "ae");
    CHECK(data && fprintf(data, "%s\t%g\n", label, ratio) > 0 && fclose(data) == 0);
}

void comparison_row(const char *label, const double us[KINDS], const struct goal *goal)
{
    cell("%s", label);
    cell_time(us[TTLFS]);
    for (enum kind kind = REDIS; kind < KINDS; kind++) {
        const double ratio = us[kind] / us[TTLFS];
        if (isnan(ratio)) {
            cell("-");
        } else {
            cell_time(us[kind]);
            printf(ratio < 1 ? "(**%.2f×**) " : "(%.2f×) ", ratio);
        }
    }
    for (enum kind kind = REDIS; kind < KINDS; kind++) {
        const double wanted = goal->times_as_fast[kind];
        if (wanted > 0)
            target(us[kind] / us[TTLFS] >= wanted, "%.3g× %s", wanted, kind_names[kind]);
    }
    if (goal->most_added_us > 0) {
        const double added_us = us[TTLFS] - us[TMPFS];
        target(added_us <= goal->most_added_us, "adds %.2f ms, at most %g", added_us / 1e3,
               goal->most_added_us / 1e3);
    }
    row_end();
    if (goal->charted)
        chart(label, us[REDIS] / us[TTLFS]);
}
