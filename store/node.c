/* A node's life: its making, its cost, who keeps it, and its removal. */
#include <errno.h>

#include "common/allocator.h"
#include "store/internal.h"

/* A node keeps only eight bits of its time of birth, in these units. */
#define BIRTH_TICK (SECOND / 8)

/* What freeing a node takes, with the client's dropping of its cached copy. */
#define FREEING_NS         3000
#define BYTES_FREED_PER_NS 8
#define MOST_VALUE_NS      50000 /* A larger value is wiped and dropped in the background. */

uint32_t node_base_cost(mode_t mode)
{
    /* Its place in each index is paid for up front, so neither a TTL nor a policy needs room. */
    uint64_t cost = allocation_cost(sizeof(struct node)) + sizeof(uint64_t) +
                    2 * sizeof(struct heap_item) + HISTORY_BYTES_PER_KEY;
    if (S_ISDIR(mode))
        cost += allocation_cost(sizeof(struct directory));
    return (uint32_t)cost;
}

uint32_t node_surcharge(const struct store *store)
{
    return store->ledger ? sizeof(struct account) : 0;
}

uint64_t node_cost(const struct node *node)
{
    if (node->fixture)
        return 0;
    uint64_t cost = node_base_cost(node->mode);
    if (node->has_extras)
        cost += extras_base_cost() + node->extras->cost;
    else if (node->name)
        cost += names_cost(node->name->hh.keylen);
    return cost + (node_has_value(node) ? value_cost(&node->value) : 0);
}

void node_charge(struct store *store, const struct node *node, int64_t bytes)
{
    assert(node->pool == POOL_NONE);
    if (node->fixture)
        return;
    store->counters.used_bytes += (uint64_t)bytes;
    store->freed_bytes += (uint64_t)MAX(-bytes, 0);
}

void node_recharge(struct store *store, const struct node *node, uint64_t old_cost)
{
    node_charge(store, node, (int64_t)(node_cost(node) - old_cost));
}

void node_stamp(struct store *store, struct node *node)
{
    node->ctime_ns = store->now.wall_ns;
    note_change(store, node, CHANGE_METADATA);
}

static uint8_t birth_tick(const struct store *store)
{
    return (uint8_t)(store->now.boot_ns / BIRTH_TICK);
}

void node_note_birth(const struct store *store, struct node *node)
{
    node->birth = birth_tick(store);
    node->leased = false;
}

bool store_is_newborn(const struct store *store, const struct node *node)
{
    return !node->leased && (uint8_t)(birth_tick(store) - node->birth) < SECOND / BIRTH_TICK;
}

/* Every heap has room for every node, so refiling cannot fail. Unused room is never touched. */
static int fit_heaps(struct store *store, size_t nodes)
{
    int error = heap_fit(&store->deadlines, nodes);
    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS && !error; kind++)
        error = heap_fit(&store->pools[kind].by_rank, nodes);
    return error;
}

static int assign_id(struct store *store, struct node *node, const struct node_spec *spec)
{
    const uint32_t last_slot = MAX(store->ids.count + 1, ids_slot(spec->id));

    if (store->ledger && ledger_fit(store->ledger, last_slot) != 0)
        return -ENOMEM;
    if (spec->id)
        return ids_claim(&store->ids, node, spec->id);
    return ids_assign(&store->ids, node, S_ISDIR(spec->mode) && store->nodes > 0);
}

bool store_was_directory(uint64_t id)
{
    return ids_is_odd(id);
}

struct node *node_new(struct store *store, const struct node_spec *spec, uint8_t fixture)
{
    struct node *node = calloc(1, sizeof *node);
    struct directory *directory = S_ISDIR(spec->mode) ? calloc(1, sizeof *directory) : NULL;

    if (!node || (S_ISDIR(spec->mode) && !directory) || fit_heaps(store, store->nodes + 1) != 0 ||
        assign_id(store, node, spec) != 0) {
        free(directory);
        free(node);
        return NULL;
    }
    node->mode = (uint16_t)spec->mode;
    node->uid = spec->uid;
    node->gid = spec->gid;
    node->fixture = fixture & 7U;
    node->holds = 1;
    node_note_birth(store, node);
    node->atime_ns = node->mtime_ns = node->ctime_ns = store->now.wall_ns;
    lifetime_clear(node);
    if (directory) {
        node->directory = directory;
        node->rank = store->now.boot_ns; /* A directory ranks by how long it has been empty. */
    } else if (!node_has_value(node)) {
        node->device = spec->device;
    }
    store->nodes++;
    node_charge(store, node, node_base_cost(spec->mode) + node_surcharge(store));
    note_change(store, node, CHANGE_BIRTH);
    return node;
}

void node_free(struct store *store, struct node *node)
{
    turn_spend(store, FREEING_NS);
    node->pool = POOL_NONE; /* It is in one only at the store's end. */
    node_charge(store, node, -(int64_t)(node_cost(node) + node_surcharge(store)));
    note_change(store, node, CHANGE_NAMES);
    if (node_has_value(node)) {
        shortfall_clear(store, node);
        turn_spend(store,
                   (int64_t)MIN(value_data_cost(&node->value) / BYTES_FREED_PER_NS, MOST_VALUE_NS));
        value_discard(&node->value, &store->discards);
    } else if (S_ISDIR(node->mode)) {
        directory_free(node->directory);
    }
    if (node->has_extras) {
        attributes_free(node);
        free(node->extras);
    }
    ids_retire(&store->ids, node);
    store->nodes--;
    free(node);
}

static void recount(struct store *store, struct node *node)
{
    const bool is_directory = S_ISDIR(node->mode);
    const bool is_key = !is_directory && node_links(node) && !node->staged && !node->fixture;
    const bool is_timed = is_directory ? node->places[HEAP_OF_DEADLINES] != 0
                                       : is_key && lifetime_own(store, node) != NEVER;
    const bool is_shared = is_directory && node_links(node) && !node->fixture &&
                           (node->uid != store->owner || node->mode & (S_IWGRP | S_IWOTH));
    const int count_step = (is_key || is_shared) - node->is_counted;
    const int timed_step = is_timed - node->counts_as_timed;

    if (is_directory) {
        store->shared_directories += (size_t)count_step;
        store->dated_directories += (size_t)timed_step;
    } else {
        store->counters.keys += (uint64_t)count_step;
        store->counters.keys_with_ttl += (uint64_t)timed_step;
    }
    node->is_counted = is_key || is_shared;
    node->counts_as_timed = is_timed;
}

static bool is_wanted(const struct node *node)
{
    return node_links(node) || node->opens || node->holds || (node->references && !node->died) ||
           (S_ISDIR(node->mode) && node->directory->entries);
}

void node_refile(struct store *store, struct node *node)
{
    const int64_t due_ns = lifetime_due(node);

    if (S_ISDIR(node->mode) && due_ns != heap_key(&store->deadlines, node))
        store->dates_epoch++;
    if (due_ns == NEVER)
        heap_remove(&store->deadlines, node);
    else
        heap_set(&store->deadlines, node, due_ns);
    recount(store, node);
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
    if (node_links(node) && !S_ISDIR(node->mode)) {
        store->counters.expired_lazy += removal == EXPIRED_LAZY;
        store->counters.expired_active += removal == EXPIRED_ACTIVE;
        store->counters.evicted += removal == EVICTED;
    } else if (node_links(node) && node->directory->entries) {
        event_remember_path(node);
    }

    /* A working directory or a FIFO is in use without a handle, so those expire as by unlink. */
    node->died = node_has_value(node) || !has_expired;
    store_hold(store, node);
    while (node_links(node))
        entry_delete(store, node_name(node, node_links(node) - 1));
    if (node->references && (node->opens || node->holds > 1 || !node->died))
        store->observer.died(store->observer.context, node);
    store_unhold(store, node);
}

struct node *store_find(struct store *store, uint64_t id)
{
    struct node *node = ids_find(&store->ids, id);
    return node && expire_check(store, node) ? ids_find(&store->ids, id) : node;
}

void store_reference(struct node *node, bool with_lease)
{
    node->leased |= with_lease;
    node->references++;
}

void store_forget(struct store *store, uint64_t id, uint64_t references)
{
    struct node *node = ids_find(&store->ids, id);
    if (!node)
        return;
    /* The count may wrap, but does so alike going up and coming down. */
    node->references -= (uint32_t)references;
    if (!node_links(node))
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
