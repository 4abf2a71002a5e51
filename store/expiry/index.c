/* The heap of deadlines, which serves the timer, the sampler and the search for room. */
#include "store/containers/heap.h"
#include "store/expiry/expiry.h"
#include "store/state.h"

void expiry_init(struct expiry *expiry, const struct ids *ids)
{
    *expiry = (struct expiry){
        .deadlines = {.ids = ids, .kind = HEAP_OF_DEADLINES},
        .dates_epoch = 1, /* New extras have 0, which must not pass for a cached result. */
    };
}

void expiry_free(struct expiry *expiry)
{
    heap_free(&expiry->deadlines);
}

int expiry_fit(struct expiry *expiry, size_t nodes)
{
    return heap_fit(&expiry->deadlines, nodes);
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

void expiry_reindex(struct store *store, struct node *node)
{
    struct expiry *expiry = &store->expiry;
    const int64_t due_ns = lifetime_due(node);

    if (S_ISDIR(node->mode) && due_ns != heap_key(&expiry->deadlines, node))
        expiry->dates_epoch++;
    if (due_ns == NEVER)
        heap_remove(&expiry->deadlines, node);
    else
        heap_set(&expiry->deadlines, node, due_ns);

    if (S_ISDIR(node->mode))
        count_timed(store, node, due_ns != NEVER);
    else
        count_timed(store, node, node_is_key(node) && lifetime_own(store, node) != NEVER);
}

int64_t store_next_due(const struct store *store)
{
    return store->expiry.deadlines.count ? store->expiry.deadlines.items[0].key : NEVER;
}
