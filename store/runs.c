#include "store/runs.h"

#include <errno.h>

#include "common/protocol.h"
#include "store/state.h"

static bool has_only_own_files(const struct node *directory)
{
    return directory->fixture || (node_parent(directory) && is_run_home(node_base_name(directory)));
}

bool runs_is_own_lookup(const struct node *parent, const char *name)
{
    return has_only_own_files(parent) || is_run_home(name);
}

bool runs_is_own_file(const struct node *file)
{
    const struct node *parent = node_parent(file);
    return parent && has_only_own_files(parent);
}

int store_count_run(struct store *store, const struct node *node, struct run_report report)
{
    struct counters *counters =
        S_ISDIR(node->mode) ? budget_counters(budget_below(store, node)) : counters_of(store, node);

    switch (report.outcome) {
    case RUN_HIT:
        counters->hits++;
        counters->run_hits++;
        counters->run_saved_ms += report.saved_ms;
        return 0;
    case RUN_MISS:
        counters->misses++;
        counters->run_misses++;
        return 0;
    case RUN_BACKGROUND_FAILURE:
        counters->run_background_failures++;
        return 0;
    default:
        return -EINVAL;
    }
}
