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
    store->owner = config->owner;
    store->now = now;
    store->turn_left_ns = NEVER;
    store->dates_epoch = 1;
    store->names.seed = config->seed;
    memcpy(store->random_state, &config->seed, sizeof store->random_state);

    store->deadlines = (struct heap){.ids = &store->ids, .kind = HEAP_OF_DEADLINES};
    for (size_t i = 0; i < POOL_KINDS; i++)
        store->pools[i].by_rank = (struct heap){.ids = &store->ids, .kind = HEAP_OF_POOL};

    store->ledger = config->persists ? ledger_new() : NULL;
    struct node *root =
        store->ledger || !config->persists ? node_new(store, &config->root, 0) : NULL;
    if (!root || !(root->name = calloc(1, sizeof *root->name + 1))) {
        store_free(store);
        return NULL;
    }
    root->name->node = root;
    node_charge(store, root, names_cost(0));
    root->directory->defaults = config->root_defaults;
    store_unhold(store, root);
    return store;
}

void store_free(struct store *store)
{
    const struct node *root = ids_find(&store->ids, STORE_ROOT_ID);
    struct dentry *root_name = root ? node_name(root, 0) : NULL;

    ledger_free(store->ledger);
    store->ledger = NULL;
    for (uint32_t slot = 1; slot <= store->ids.count; slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (node)
            node_free(store, node);
    }
    for (size_t i = 0; i < NAME_TABLES; i++) {
        while (store->names.tables[i])
            names_delete(&store->names, store->names.tables[i]);
    }
    while (store_wipe_next(store))
        continue;
    free(root_name);
    history_clear(&store->policy_state.history);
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

void store_begin_turn(struct store *store, int64_t duration_ns)
{
    store->turn_left_ns = duration_ns;
}

bool store_needs_wiping(const struct store *store)
{
    return store->discards.tables != NULL;
}

bool store_wipe_next(struct store *store)
{
    return discards_wipe_next(&store->discards);
}

const struct store_settings *store_settings(const struct store *store)
{
    return &store->settings;
}

const struct counters *store_counters(const struct store *store)
{
    return &store->counters;
}

struct counters store_report(const struct store *store)
{
    struct counters counters = store->counters;

    counters.used_bytes -= store->pools[POOL_ORPHANS].bytes;
    return counters;
}

bool store_is_shared(const struct store *store)
{
    return store->shared_directories > 0;
}

uint64_t store_freed_bytes(const struct store *store)
{
    return store->freed_bytes;
}

uint64_t store_least_key_cost(void)
{
    return node_base_cost(S_IFREG) + names_cost(1);
}
