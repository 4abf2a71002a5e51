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
    node->idle_ns = NEVER;
    lifetime_clear(node);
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
        free(node->directory->last_path);
        free(node->directory);
    }
    attributes_free(node);
    ids_retire(&store->ids, node);
    store->nodes--;
    free(node);
}

static void count_deadline(struct store *store, struct node *node)
{
    const bool is_timed = S_ISDIR(node->mode)
                              ? node->deadline_place != 0
                              : node->links && !node->staged && lifetime_own(store, node) != NEVER;
    const int step = is_timed - node->is_timed;

    if (S_ISDIR(node->mode))
        store->dated_directories += (size_t)step;
    else
        store->counters.keys_with_ttl += (uint64_t)step;
    node->is_timed = is_timed;
}

static bool is_wanted(const struct node *node)
{
    return node->links || node->opens || node->holds || (node->references && !node->died) ||
           (S_ISDIR(node->mode) && node->directory->entries);
}

void node_refile(struct store *store, struct node *node)
{
    const int64_t due_ns = lifetime_due(node);
    if (due_ns == NEVER)
        heap_remove(&store->deadlines, &node->deadline_place);
    else
        heap_set(&store->deadlines, &node->deadline_place, due_ns);
    count_deadline(store, node);
    evict_refile(store, node);

    if (is_wanted(node))
        return;
    if (node->references)
        store->observer.freed(store->observer.context, node);
    node_free(store, node);
    (void)fit_heaps(store, store->nodes); /* Shrinking cannot fail. */
}

void node_remove(struct store *store, struct node *node, enum removal removal)
{
    const bool has_expired = removal == EXPIRED_LAZY || removal == EXPIRED_ACTIVE;

    event_for_node(store, has_expired ? CAUSE_EXPIRED : CAUSE_EVICTED, node);
    if (node->links && !S_ISDIR(node->mode)) {
        store->counters.expired_lazy += removal == EXPIRED_LAZY;
        store->counters.expired_active += removal == EXPIRED_ACTIVE;
        store->counters.evicted += removal == EVICTED;
    } else if (node->links && node->directory->entries) {
        node->directory->last_path = store_path(node->names);
    }

    /* A directory that expires may be somebody's working directory, so it goes as by rmdir. */
    node->died = !(S_ISDIR(node->mode) && has_expired);
    store_hold(store, node);
    while (node->names)
        entry_delete(store, node->names);
    if (node->references && (node->opens || node->holds > 1 || !node->died))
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
