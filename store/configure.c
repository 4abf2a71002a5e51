/* Changing the settings of a store in use. What takes long is done a step at a time. */
#include <errno.h>

#include "store/internal.h"

static void set_size(struct store *store, uint64_t size_bytes)
{
    store->counters.size_bytes = store->settings.size_bytes = size_bytes;
}

void store_configure(struct store *store, const struct store_settings *settings)
{
    const struct store_settings old = store->settings;

    store->settings = *settings;
    set_size(store, MAX(settings->size_bytes, old.size_bytes));
    if (settings->policy->rank != old.policy->rank)
        configure_restart_policy(store);
    else if (settings->policy != old.policy)
        store->unadopted_slots = store->ids.count;
}

void configure_restart_policy(struct store *store)
{
    history_clear(&store->policy_state.history);
    store->policy_state = (struct policy_state){0};
    store->unadopted_slots = store->ids.count;
    store->reranks = true;
}

void configure_adopt(struct store *store, struct node *node)
{
    evict_note(store, node, KEY_ADOPTED);
    note_change(store, node, CHANGE_METADATA); /* No old rank may be saved with the new policy. */
}

bool store_adopt_next(struct store *store)
{
    if (store->unadopted_slots == 0)
        return false;

    struct node *node = ids_tenant(&store->ids, store->unadopted_slots--);
    if (node) {
        store_hold(store, node);
        if (store->reranks)
            configure_adopt(store, node);
        store_unhold(store, node);
    }
    store->reranks &= store->unadopted_slots > 0;
    return true;
}

int store_shrink(struct store *store, uint64_t size_bytes)
{
    if (store->counters.used_bytes <= size_bytes) {
        set_size(store, size_bytes);
        return 0;
    }
    if (evict_dead(store))
        return 1;
    if (!evict_live(store, size_bytes, 0))
        return -ENOSPC;

    /* Writers must not take back the ground that has been gained. */
    set_size(store, MAX(store->counters.used_bytes, size_bytes));
    return 1;
}
