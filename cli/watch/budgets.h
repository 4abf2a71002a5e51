/* A snapshot of the budgets of a mount's directories, read from .ttlfs/budgets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/protocol.h"

struct budget_stats {
    char *path; /* from the mount's root, and not escaped */
    char policy[32];
    struct counters counters;
};

/* All zeros is none. They are in order of path. */
struct budget_list {
    struct budget_stats *items;
    size_t count;
};

/* Replaces the list with a new snapshot. Returns 0 or a negative errno. Free the list either way.
 */
int budgets_read(const char *mount, struct budget_list *list);
void budgets_free(struct budget_list *list);

/* The budget that a directory has or lies in, by its path from the mount's root; or null. */
const struct budget_stats *budget_around(const struct budget_list *list, const char *path);

/* A budget that lies below a directory, or null. */
const struct budget_stats *budget_below(const struct budget_list *list, const char *path);
