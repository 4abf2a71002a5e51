#include "cli/watch/budgets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/watch/control.h"
#include "cli/watch/stats.h"
#include "common/text/escape.h"

void budgets_free(struct budget_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    *list = (struct budget_list){0};
}

/* Goes by the headings, since the daemon may be of another version. The path comes last. */
static int take_line(struct budget_list *list, const char *headings, char *line)
{
    struct budget_stats *items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return -ENOMEM;
    struct budget_stats budget = {0};

    list->items = items;
    for (const char *end; line && (end = strchr(headings, ' ')); headings = end + 1) {
        char name[32];
        const char *value = strsep(&line, " ");

        snprintf(name, sizeof name, "%.*s", (int)(end - headings), headings);
        if (strcmp(name, "policy") == 0)
            snprintf(budget.policy, sizeof budget.policy, "%s", value);
        counters_take(&budget.counters, name, value);
    }
    if (!line)
        return -EPROTO;
    if (!(budget.path = strdup(unescape_text(strsep(&line, "\n")))))
        return -ENOMEM;
    items[list->count++] = budget;
    return 0;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct budget_stats *)left)->path,
                  ((const struct budget_stats *)right)->path);
}

int budgets_read(const char *mount, struct budget_list *list)
{
    FILE *stream;
    char headings[1024];
    char *line = NULL;
    size_t capacity = 0;

    budgets_free(list);
    int error = control_open_stream(mount, CONTROL_BUDGETS_NAME, 0, &stream);
    if (error)
        return error == -ENOENT ? 0 : error; /* A daemon from before an upgrade has none. */
    if (fgets(headings, sizeof headings, stream)) {
        while (!error && getline(&line, &capacity, stream) > 0)
            error = take_line(list, headings, line);
    }
    free(line);
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_paths);
    return control_close_stream(stream, error);
}

static bool is_within(const char *path, const char *ancestor)
{
    const size_t length = strlen(ancestor);

    return strncmp(path, ancestor, length) == 0 && (!path[length] || path[length] == '/');
}

const struct budget_stats *budget_around(const struct budget_list *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_within(path, list->items[i].path))
            return &list->items[i];
    }
    return NULL;
}

const struct budget_stats *budget_below(const struct budget_list *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_within(list->items[i].path, path) && strcmp(list->items[i].path, path) != 0)
            return &list->items[i];
    }
    return NULL;
}
