/*
 * Eviction: budgets, and making room in them.
 *
 * A budget is a limit, the usage that counts against it, pools of the nodes that may be removed for
 * their room, and the policy that orders those. budget_of gives a node's budget.
 */
#pragma once

#include "store/containers/heap.h"
#include "store/eviction/history.h"
#include "store/eviction/policy.h"

/* The most that any policy keeps for each key, outside the node. Every node pays for this. */
#define POLICY_BYTES_PER_KEY HISTORY_BYTES_PER_KEY

/* Nodes that may be removed for their room. One that is open or held is in no pool. */
enum pool_kind {
    POOL_NONE,
    POOL_ORPHANS,     /* unlinked, and only waiting for the client to forget them */
    POOL_DIRECTORIES, /* empty, and with no date or defaults */
    POOL_PROBATION,   /* keys that the policy may take, with a negative rank */
    POOL_KEYS,        /* keys that the policy may take, with any other rank */
    POOL_KINDS,
};

struct pool {
    struct heap by_rank;
    uint64_t bytes;
};

struct budget {
    struct counters counters; /* `size_bytes` is the limit, and `used_bytes` the usage. */
    uint64_t freed_bytes;     /* all that has ever been refunded */
    uint64_t keyless_bytes;   /* see keyless.c */
    double evict_cap;         /* see evict_allowed */
    struct pool pools[POOL_KINDS];

    const struct policy *policy;
    struct policy_state policy_state;
    struct history history; /* of allkeys-adaptive */
    uint32_t
        unadopted_slots; /* The nodes in the first so many slots are still the last policy's. */
    bool reranks;        /* The ranks of those nodes mean nothing to this policy. */
};

static inline uint64_t budget_limit(const struct budget *budget)
{
    return budget->counters.size_bytes;
}

static inline uint64_t budget_usage(const struct budget *budget)
{
    return budget->counters.used_bytes;
}

static inline const struct policy *budget_policy(const struct budget *budget)
{
    return budget->policy;
}

/* Any module may count its events here, but must leave the limit and the usage alone. */
static inline struct counters *budget_counters(struct budget *budget)
{
    return &budget->counters;
}

/* Adds to the usage, or refunds it. It does not check the limit: see evict_make_room. */
static inline void budget_charge(struct budget *budget, int64_t bytes)
{
    budget->counters.used_bytes += (uint64_t)bytes;
    budget->freed_bytes += bytes < 0 ? (uint64_t)-bytes : 0;
}

/* budget.c */

void budget_init(struct budget *budget, const struct ids *ids,
                 const struct store_settings *settings);
void budget_free(struct budget *budget);

/* Sizes the pools for so many nodes. Returns 0 or, only when they grow, -ENOMEM. */
int budget_fit(struct budget *budget, size_t nodes);

/* These do for one budget what store_configure and store_shrink describe. */
void budget_configure(struct store *store, struct budget *budget,
                      const struct store_settings *settings);
int budget_shrink(struct store *store, struct budget *budget, uint64_t size_bytes);

/* evict.c */

/*
 * Removes nodes until `bytes` more fit: dead ones first, and then live ones if `may_evict`. Returns
 * -ENOSPC, having evicted nothing live, if they cannot fit, or -EAGAIN at the end of a turn. The
 * caller must hold the nodes that it is working on.
 */
int evict_make_room(struct store *store, struct budget *budget, uint64_t bytes, bool may_evict);

/* Whether keys may be evicted for one file that would grow to this size. */
bool evict_allowed(const struct budget *budget, uint64_t file_bytes);

/* Removes one node that no user can reach any more. Returns false if there is none. */
bool evict_dead(struct store *store, struct budget *budget);

/*
 * Evicts one victim. Returns false instead if evicting all that it may would still not make `bytes`
 * more fit in `size_bytes`.
 */
bool evict_live(struct store *store, struct budget *budget, uint64_t size_bytes, uint64_t bytes);

/* Frees the first of the nodes that wait to be forgotten, if there are too many. */
void evict_surplus_orphans(struct store *store, struct budget *budget);

/* pool.c */

/* Puts the node in the pool where it now belongs, or in none. */
void pool_reindex(struct store *store, struct node *node);

/* Ranks a directory that is new or has just been emptied. The longest empty is evicted first. */
void pool_note_empty(const struct store *store, struct node *directory);

/* Marks the node as in no pool, without updating the pool. Only for a store that is being freed. */
void pool_abandon(struct node *node);

/* adopt.c: keeping the policy informed. A node that is given must be open or held. */

/* Has the policy rank the node after an event. */
void policy_notify(struct store *store, struct node *node, enum key_event event);

/* Ranks a node that is renamed over a key as if that key had been written again. */
void policy_note_replacement(struct store *store, struct node *node, const struct node *replaced);

/* Ranks the node afresh, if the ranks in its budget are another policy's. */
void policy_adopt(struct store *store, struct node *node);

/* Hands one more node to a new policy. Returns false once there are none left. */
bool policy_adopt_next(struct store *store, struct budget *budget);

/*
 * Copies the policy's state, and returns the policy that the ranks belong to, or null if they are a
 * mixture.
 */
const struct policy *policy_export(const struct budget *budget, struct policy_state *state);

/*
 * Before nodes are loaded with the ranks of `policy`, which may be null: takes its state over if
 * the budget's policy ranks alike. Otherwise policy_adopt reranks them, until policy_end_import.
 */
void policy_import(struct budget *budget, const struct policy *policy,
                   const struct policy_state *state);
void policy_end_import(struct budget *budget);

/* keyless.c */

/* After any change to a directory: counts it in or out of the keyless, and then those above it. */
void keyless_update(struct store *store, const struct node *directory);

/* Counts a directory out before it loses this name. It is counted in again at its next update. */
void keyless_withdraw(struct store *store, const struct dentry *dentry);
