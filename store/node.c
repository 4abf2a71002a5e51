/* A node's life: its making, its cost, who keeps it, and its removal. */
#include <assert.h>

#include "store/cost.h"
#include "store/internal.h"

uint32_t node_base_cost(mode_t mode)
{
    /* Its id's slot and a place in two heaps are paid for up front, so a TTL never needs room. */
    uint64_t cost =
        allocation_cost(sizeof(struct node)) + sizeof(uint64_t) + 2 * sizeof(struct heap_item);
    if (S_ISDIR(mode))
        cost += allocation_cost(sizeof(struct directory));
    return (uint32_t)cost;
}

uint64_t node_cost(const struct node *node)
{
    return node->overhead + (node_has_value(node) ? node->value.cost : 0);
}

void node_charge(struct store *store, struct node *node, int64_t bytes)
{
    assert(node->pool == POOL_NONE);
    if (node->fixture)
        return;
    node->overhead += (uint32_t)bytes;
    store->counters.used_bytes += (uint64_t)bytes;
}

/* Every heap has room for every node, so refiling cannot fail. Unused room is never touched. */
static int fit_heaps(struct store *store, size_t nodes)
{
    int error = heap_fit(&store->deadlines, nodes);
    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS && !error; kind++)
        error = heap_fit(&store->pools[kind].by_rank, nodes);
    return error;
}

struct node *node_new(struct store *store, const struct node_spec *spec, uint8_t fixture)
{
    struct node *node = calloc(1, sizeof *node);
    struct directory *directory = S_ISDIR(spec->mode) ? calloc(1, sizeof *directory) : NULL;

    if (!node || (S_ISDIR(spec->mode) && !directory) || fit_heaps(store, store->nodes + 1) != 0 ||
        ids_assign(&store->ids, node) != 0) {
        free(directory);
        free(node);
        return NULL;
    }
    node->mode = spec->mode;
    node->uid = spec->uid;
    node->gid = spec->gid;
    node->fixture = fixture;
    node->holds = 1;
    node->born_ns = store->now.boot_ns;
    node->atime_ns = node->mtime_ns = node->ctime_ns = store->now.wall_ns;
    node->lifetime = (struct lifetime){.deadline_ns = NEVER, .ttl_ns = NEVER};
    if (directory) {
        directory->last_position = LISTING_START;
        node->directory = directory;
        node->rank = store->now.boot_ns; /* A directory ranks by how long it has been empty. */
    } else if (!node_has_value(node)) {
        node->device = spec->device;
    }
    store->nodes++;
    node_charge(store, node, node_base_cost(spec->mode));
    return node;
}

void node_free(struct store *store, struct node *node)
{
    store->counters.used_bytes -= node_cost(node);
    if (node_has_value(node)) {
        value_truncate(&node->value, 0);
    } else if (S_ISDIR(node->mode)) {
        struct listing *listing;
        struct listing *next;
        DL_FOREACH_SAFE (node->directory->listings, listing, next)
            free(listing); /* only at the store's end */
        free(node->directory);
    }
    attributes_free(node);
    ids_retire(&store->ids, node);
    store->nodes--;
    free(node);
}

void node_refile(struct store *store, struct node *node)
{
    const int64_t due_ns = node->links ? lifetime_due(node) : NEVER;
    if (due_ns == NEVER)
        heap_remove(&store->deadlines, &node->deadline_place);
    else
        heap_set(&store->deadlines, &node->deadline_place, due_ns);

    const bool has_ttl = node->links && store_deadline(store, node) != NEVER;
    store->counters.keys_with_ttl += (uint64_t)(has_ttl - node->counted_ttl);
    node->counted_ttl = has_ttl;

    evict_refile(store, node);

    if (node->links || node->opens || node->holds || (node->references && !node->died))
        return;
    if (node->references)
        store->observer.freed(store->observer.context, node);
    node_free(store, node);
    (void)fit_heaps(store, store->nodes); /* Shrinking cannot fail. */
}

void node_remove(struct store *store, struct node *node, enum cause cause)
{
    const bool lingers = node->opens || node->holds;

    if (node->links && !S_ISDIR(node->mode)) {
        store->counters.expired_lazy += cause == EXPIRED_LAZY;
        store->counters.expired_active += cause == EXPIRED_ACTIVE;
        store->counters.evicted += cause == EVICTED;
    }
    store_hold(store, node);
    while (node->names)
        entry_delete(store, node->names);
    node->died = true;
    if (lingers && node->references)
        store->observer.died(store->observer.context, node);
    store_unhold(store, node);
}

struct node *store_find(struct store *store, uint64_t id)
{
    struct node *node = ids_find(&store->ids, id);
    return node && expire_check(store, node) ? ids_find(&store->ids, id) : node;
}

void store_reference(struct node *node)
{
    node->references++;
}

void store_forget(struct store *store, uint64_t id, uint64_t references)
{
    struct node *node = ids_find(&store->ids, id);
    if (!node)
        return;
    /* The count may wrap, but does so alike going up and coming down. */
    node->references -= (uint32_t)references;
    if (!node->links)
        node_refile(store, node);
}

void store_hold(struct store *store, struct node *node)
{
    node->holds++;
    evict_refile(store, node);
}

void store_unhold(struct store *store, struct node *node)
{
    node->holds--;
    node_refile(store, node);
}
