/*
 * The heaps of deadlines, which serve the timer, the sampler and the search for room. A node is in
 * its unit's heap, a unit or any other node in its budget's, and a budget in the heap of budgets.
 */
#include "store/expiry/index.h"

#include "common/util.h"
#include "store/containers/heap.h"
#include "store/expiry/expiry.h"
#include "store/state.h"

void expiry_init(struct expiry *expiry, const struct ids *ids)
{
    *expiry = (struct expiry){
        .budgets = {.ids = ids, .kind = HEAP_OF_POOL},
        .dates_epoch = 1, /* New extras have 0, which must not pass for a cached result. */
    };
}

void expiry_free(struct expiry *expiry)
{
    heap_free(&expiry->budgets);
}

int expiry_fit_budgets(struct expiry *expiry, size_t budgets)
{
    return heap_fit(&expiry->budgets, budgets);
}

void expiry_note_moved_tree(struct expiry *expiry)
{
    expiry->dates_epoch++;
}

static void count_timed(struct store *store, struct node *node, bool is_timed)
{
    const int step = is_timed - node->counts_as_timed;

    if (S_ISDIR(node->mode))
        store->expiry.dated_directories += (size_t)step;
    else
        counters_of(store, node)->keys_with_ttl += (uint64_t)step;
    node->counts_as_timed = is_timed;
}

static void set_key(struct heap *heap, struct node *node, int64_t due_ns)
{
    if (due_ns == NEVER)
        heap_remove(heap, node);
    else
        heap_set(heap, node, due_ns);
}

static void index_in_budget(struct store *store, struct node *node, int64_t due_ns)
{
    struct budget *budget = budget_of(store, node);
    struct heap *deadlines = budget_deadlines(budget);

    set_key(deadlines, node, due_ns);
    if (budget_slot(budget))
        set_key(&store->expiry.budgets, ids_tenant(&store->ids, budget_slot(budget)),
                heap_least_key(deadlines));
}

/*
 * Few members have a deadline, so a unit's heap has no room kept for them. If memory runs out, the
 * unit still ends in time, but stays bound to that even if the member's deadline moves on.
 */
static void index_in_unit(struct store *store, struct node *node, struct node *unit, int64_t due_ns)
{
    struct heap *deadlines = &group_of(unit)->unit.deadlines;

    if (due_ns == heap_key(deadlines, node))
        return;
    if (due_ns == NEVER || heap_key(deadlines, node) != NEVER ||
        heap_fit(deadlines, deadlines->count + 1) == 0) {
        set_key(deadlines, node, due_ns);
    } else {
        unit_doom(store, unit, due_ns);
    }
    expiry_note_moved_tree(&store->expiry);
    expiry_reindex(store, unit);
    pool_reindex(store, unit);
}

/* The unit that the node's deadline would end. A unit inside it is a key of its own. */
static struct node *unit_ended_by(const struct store *store, const struct node *node)
{
    return node_is_unit(node) ? NULL : unit_of(store, node);
}

static void set_due(struct store *store, struct node *node, int64_t due_ns)
{
    struct node *unit = unit_ended_by(store, node);

    if (unit)
        index_in_unit(store, node, unit, due_ns);
    else
        index_in_budget(store, node, due_ns);
}

void expiry_reindex(struct store *store, struct node *node)
{
    const int64_t due_ns = lifetime_due(node);

    if (!S_ISDIR(node->mode)) {
        count_timed(store, node, node_is_key(node) && lifetime_own(store, node) != NEVER);
    } else {
        /* An open unit is not due, yet has a deadline for its files to go by. */
        count_timed(store, node,
                    due_ns != NEVER || (node_links(node) && lifetime_own(store, node) != NEVER));
        if (!unit_ended_by(store, node) &&
            due_ns != heap_key(budget_deadlines(budget_of(store, node)), node))
            expiry_note_moved_tree(&store->expiry);
    }
    set_due(store, node, due_ns);
}

void expiry_withdraw(struct store *store, struct node *node)
{
    set_due(store, node, NEVER);
    if (!S_ISDIR(node->mode))
        count_timed(store, node, false);
}

void expiry_postpone(struct store *store, struct node *node)
{
    if (!unit_ended_by(store, node))
        index_in_budget(store, node, NEVER);
}

struct budget *expiry_soonest_budget(const struct store *store)
{
    const struct heap *budgets = &store->expiry.budgets;

    return budgets->count ? group_of(heap_node(budgets, 0))->budget : NULL;
}

int64_t store_next_due(const struct store *store)
{
    return MIN(budget_next_due(&store->budget), heap_least_key(&store->expiry.budgets));
}
