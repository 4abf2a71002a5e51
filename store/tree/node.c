/* Making nodes, keeping the indexes in step with them, and removing and freeing them. */
#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "store/attributes/attributes.h"
#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/file/file.h"
#include "store/state.h"
#include "store/tree/directory.h"
#include "store/tree/inner.h"
#include "store/tree/tree.h"

/* How long freeing a node takes, with the client's dropping of its cached copy. */
#define FREEING_NS 3000

void node_stamp(struct store *store, struct node *node)
{
    node->ctime_ns = store->now.wall_ns;
    note_change(store, node, CHANGE_METADATA);
}

static int assign_id(struct store *store, struct node *node, const struct node_spec *spec)
{
    const uint32_t last_slot = MAX(ids_last_slot(&store->ids) + 1, ids_slot(spec->id));

    if (store->listener.reserve && store->listener.reserve(store->listener.context, last_slot) != 0)
        return -ENOMEM;
    if (groups_reserve(store, last_slot) != 0)
        return -ENOMEM;
    if (spec->id)
        return ids_assign_given(&store->ids, node, spec->id);
    /* A directory's id is odd, for store_was_directory, but the root's must be STORE_ROOT_ID. */
    return ids_assign(&store->ids, node, S_ISDIR(spec->mode) && store->tree.nodes > 0);
}

struct node *node_new(struct store *store, struct budget *budget, const struct node_spec *spec,
                      uint8_t fixture)
{
    struct node *node = calloc(1, sizeof *node);
    struct directory *directory = S_ISDIR(spec->mode) ? calloc(1, sizeof *directory) : NULL;

    if (!node || (S_ISDIR(spec->mode) && !directory) || budget_reserve(budget) != 0 ||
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
        pool_note_empty(store, node);
    } else if (!node_has_value(node)) {
        node->device = spec->device;
    }
    store->tree.nodes++;
    groups_enrol(store, node, budget);
    budget_add_member(budget);
    node_charge(store, node, node_base_cost(spec->mode) + store->surcharge_bytes);
    note_change(store, node, CHANGE_BIRTH);
    return node;
}

void node_free(struct store *store, struct node *node)
{
    turn_spend(store, FREEING_NS);
    node_charge(store, node, -(int64_t)(node_cost(node) + store->surcharge_bytes));
    note_change(store, node, CHANGE_NAMES);
    if (node_has_value(node))
        file_free_value(store, node);
    else if (S_ISDIR(node->mode))
        directory_free(node->directory);
    if (node->has_extras) {
        attributes_free(node);
        free(node->extras);
    }
    budget_remove_member(store, budget_of(store, node));
    groups_enrol(store, node, NULL);
    (void)effort_set(store, node, 0, false); /* Clearing it cannot fail. */
    ids_retire(&store->ids, node);
    store->tree.nodes--;
    free(node);
}

/* Counts the node in or out of the keys, or a directory in or out of the shared ones. */
static void count(struct store *store, struct node *node, bool is_counted)
{
    const int step = is_counted - node->is_counted;

    if (S_ISDIR(node->mode))
        store->tree.shared_directories += (size_t)step;
    else
        counters_of(store, node)->keys += (uint64_t)step;
    node->is_counted = is_counted;
}

static bool is_shared(const struct store *store, const struct node *node)
{
    return S_ISDIR(node->mode) && node_links(node) && !node->fixture &&
           (node->uid != store->tree.owner || node->mode & (S_IWGRP | S_IWOTH));
}

void node_withdraw(struct store *store, struct node *node)
{
    expiry_withdraw(store, node);
    count(store, node, false);
    if (S_ISDIR(node->mode) && node_parent(node))
        keyless_withdraw(store, node_name(node, 0));
}

static bool is_wanted(const struct node *node)
{
    return node_links(node) || node->opens || node->holds || (node->references && !node->died) ||
           (S_ISDIR(node->mode) && node->directory->dentries) || group_has_members(node);
}

void node_reindex_or_free(struct store *store, struct node *node)
{
    groups_reindex(store, node);
    expiry_reindex(store, node);
    count(store, node, is_shared(store, node) || node_is_key(node));
    pool_reindex(store, node);

    if (is_wanted(node))
        return;
    if (node->references)
        store->observer.freed(store->observer.context, node);
    node_free(store, node);
}

void node_remove_or_free(struct store *store, struct node *node, enum removal removal)
{
    if (removal != CUT_OFF && expire_was_evicted(store, node_parent(node)))
        removal = EVICTED;
    const bool has_expired = removal == EXPIRED_LAZY || removal == EXPIRED_ACTIVE;

    store_hold(store, node);
    unit_drop_with(store, node, has_expired);
    event_for_node(store, has_expired ? CAUSE_EXPIRED : CAUSE_EVICTED, node);
    if (node_links(node) && !S_ISDIR(node->mode)) {
        counters_of(store, node)->expired_lazy += removal == EXPIRED_LAZY;
        counters_of(store, node)->expired_active += removal == EXPIRED_ACTIVE;
        if (removal == EVICTED)
            budget_count_eviction(store, node);
    } else if (node_links(node) && node->directory->dentries) {
        event_remember_path(node);
    }

    /*
     * A directory or a FIFO can be in use without a handle that we know of. So when one expires it
     * is treated as unlinked, and stays until the client forgets it.
     */
    node->died = node_has_value(node) || !has_expired;
    while (node_links(node))
        dentry_free(store, node_name(node, node_links(node) - 1));
    if (node->references && (node->opens || node->holds > 1 || !node->died || group_of(node) ||
                             (S_ISDIR(node->mode) && node->directory->dentries)))
        store->observer.died(store->observer.context, node);
    store_unhold(store, node);
}
