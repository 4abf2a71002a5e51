/*
 * What a store consists of. The first part is the context that every module works in. In the
 * second, each member is the state of one module, and only that module looks inside it.
 */
#pragma once

#include <stdlib.h>

#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/file/file.h"
#include "store/groups/groups.h"
#include "store/listener.h"
#include "store/node.h"
#include "store/store.h"
#include "store/tree/tree.h"

struct store {
    struct store_settings settings; /* as the client sees them; budgets have copies */
    struct store_observer observer;
    struct change_listener listener; /* all null if nobody listens */
    uint32_t surcharge_bytes;        /* what each node pays for the listener's record of it */
    uint64_t charged_bytes;          /* to all budgets together */
    bool holds_copies;               /* as in store_config */
    struct instant now;
    int64_t turn_left_ns; /* see store_begin_turn */
    unsigned short random_state[3];
    struct ids ids;

    struct tree tree;
    struct files files;
    struct disk *disk; /* or null, if all values are in memory */
    struct expiry expiry;
    struct groups groups;
    struct efforts efforts;
    struct budgets budgets;
    struct budget budget; /* the mount's, for all that is outside the directories' budgets */
};

/* The budget that pays for a node. */
static inline struct budget *budget_of(struct store *store, const struct node *node)
{
    const uint32_t slot = groups_membership(&store->groups, node).budget_slot;

    return slot ? ids_tenant(&store->ids, slot)->directory->group->budget : &store->budget;
}

/* The budget that pays for a directory's new files. Its own never pays for the directory itself. */
static inline struct budget *budget_below(struct store *store, const struct node *directory)
{
    return group_of(directory) && budget_size_of(directory) ? group_of(directory)->budget
                                                            : budget_of(store, directory);
}

/* The directory of the unit that a node is a member of, or null. */
static inline struct node *unit_of(const struct store *store, const struct node *node)
{
    const uint32_t slot = groups_membership(&store->groups, node).unit_slot;

    return slot ? ids_tenant(&store->ids, slot) : NULL;
}

/* Where to count what happens to a node. */
static inline struct counters *counters_of(struct store *store, const struct node *node)
{
    return budget_counters(budget_of(store, node));
}

/* A number from 0 up to, but not including, `bound`. */
static inline size_t random_below(struct store *store, size_t bound)
{
    return (size_t)nrand48(store->random_state) % bound;
}

/* The store reads no clock, so a turn is measured by estimates of what each piece of work takes. */
static inline void turn_spend(struct store *store, int64_t estimate_ns)
{
    store->turn_left_ns -= estimate_ns;
}

static inline bool turn_is_over(const struct store *store)
{
    return store->turn_left_ns <= 0;
}

/* Tells the listener, if there is one. Fixtures belong to the client, and are left out. */
static inline void note_change(struct store *store, const struct node *node, enum change change)
{
    if (store->listener.changed && !node->fixture)
        store->listener.changed(store->listener.context, node, change);
}
