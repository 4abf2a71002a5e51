#include "store/eviction/effort.h"

#include <errno.h>

#include "common/util.h"
#include "store/containers/array.h"
#include "store/state.h"

/* All zeros is the least, and not the node's own. */
struct effort {
    uint32_t extra_ms : 31; /* beyond the least */
    bool is_own : 1;
};

void efforts_free(struct efforts *efforts)
{
    array_free(efforts->items, efforts->capacity * sizeof *efforts->items);
}

static struct effort find(const struct store *store, const struct node *node)
{
    const uint32_t slot = ids_slot(node->id);

    return slot < store->efforts.capacity ? store->efforts.items[slot] : (struct effort){0};
}

int64_t effort_of(const struct store *store, const struct node *node)
{
    return LEAST_EFFORT + find(store, node).extra_ms * MILLISECOND;
}

bool effort_is_own(const struct store *store, const struct node *node)
{
    return find(store, node).is_own;
}

int effort_set(struct store *store, const struct node *node, int64_t effort_ns, bool as_own)
{
    struct efforts *efforts = &store->efforts;
    const int64_t extra_ns = MIN(MAX(effort_ns, LEAST_EFFORT), MOST_EFFORT) - LEAST_EFFORT;
    const struct effort new = {(uint32_t)(extra_ns / MILLISECOND) & INT32_MAX, as_own};
    const struct effort old = find(store, node);
    const uint32_t slot = ids_slot(node->id);

    if (new.extra_ms == old.extra_ms &&new.is_own == old.is_own)
        return 0;
    if (slot >= efforts->capacity) {
        struct effort *items = array_grow_zeroed(efforts->items, efforts->capacity * sizeof *items,
                                                 2 * (size_t)slot * sizeof *items);
        if (!items)
            return -ENOMEM;
        *efforts = (struct efforts){items, 2 * slot};
    }
    efforts->items[slot] = new;
    return 0;
}

void effort_note(struct store *store, struct node *node, int64_t duration_ns)
{
    /* Without memory the key merely counts as quick to make. */
    if (!effort_is_own(store, node) && effort_set(store, node, duration_ns, false) == 0)
        policy_notify(store, node, KEY_REVALUED);
}

void store_note_fill_time(struct store *store, struct node *node, int64_t duration_ns)
{
    effort_note(store, node, duration_ns);
}
