/* Making and freeing a store, and the calls that concern it as a whole. */
#include "store/store.h"

#include <stdlib.h>
#include <string.h>

#include "store/containers/ids.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/tree.h"

struct store *store_new(const struct store_config *config, struct instant now)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->settings = config->settings;
    store->observer = config->observer;
    store->holds_copies = config->holds_copies;
    store->surcharge_bytes = config->persists ? LISTENER_BYTES_PER_NODE : 0;
    store->now = now;
    store->turn_left_ns = NEVER;
    memcpy(store->random_state, &config->seed, sizeof store->random_state);

    expiry_init(&store->expiry, &store->ids);
    budgets_init(store);
    if (tree_init(store, config) != 0) {
        store_free(store);
        return NULL;
    }
    return store;
}

void store_free(struct store *store)
{
    if (store->listener.free)
        store->listener.free(store->listener.context);
    store->listener = (struct change_listener){0};
    groups_free(&store->groups); /* From here on, the mount pays for every node. */
    tree_free(store);
    while (store_wipe_next(store))
        continue;
    if (store->disk)
        disk_free(store->disk);
    budgets_free(store);
    efforts_free(&store->efforts);
    expiry_free(&store->expiry);
    ids_free(&store->ids);
    free(store);
}

void store_set_time(struct store *store, struct instant now)
{
    store->now = now;
}

void store_begin_turn(struct store *store, int64_t duration_ns)
{
    store->turn_left_ns = duration_ns;
    if (store->disk)
        disk_begin_turn(store->disk);
}

const struct store_settings *store_settings(const struct store *store)
{
    return &store->settings;
}

bool store_adopt_next(struct store *store)
{
    return policy_adopt_next(store);
}

uint64_t store_least_key_cost(void)
{
    return node_base_cost(S_IFREG) + names_cost(1);
}
