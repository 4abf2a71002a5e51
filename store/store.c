#include <string.h>

#include "store/internal.h"

struct store *store_new(const struct store_config *config, struct instant now)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->settings = config->settings;
    store->observer = config->observer;
    store->counters.size_bytes = config->settings.size_bytes;
    store->now = now;
    store->names.seed = config->seed;
    memcpy(store->random_state, &config->seed, sizeof store->random_state);

    struct node *root = node_new(store, &config->root, 0);
    if (!root) {
        store_free(store);
        return NULL;
    }
    root->links = 1; /* It has no name, and must not be freed for that. */
    root->directory->defaults = config->root_defaults;
    store_unhold(store, root);
    return store;
}

void store_free(struct store *store)
{
    for (size_t i = 0; i < NAME_TABLES; i++) {
        while (store->names.tables[i])
            names_delete(&store->names, store->names.tables[i]);
    }
    for (uint32_t slot = 1; slot <= store->ids.count; slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (node)
            node_free(store, node);
    }
    ids_free(&store->ids);
    heap_free(&store->deadlines);
    for (size_t i = 0; i < POOL_KINDS; i++)
        heap_free(&store->pools[i].by_rank);
    free(store);
}

void store_set_time(struct store *store, struct instant now)
{
    store->now = now;
}

const struct store_settings *store_settings(const struct store *store)
{
    return &store->settings;
}

const struct counters *store_counters(const struct store *store)
{
    return &store->counters;
}

uint64_t store_least_key_cost(void)
{
    return node_base_cost(S_IFREG) + names_cost("");
}
