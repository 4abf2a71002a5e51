/*
 * Eviction: budgets, and making room in them.
 *
 * A budget is a limit, the usage that counts against it, pools of the nodes that may be removed for
 * their room, and the policy that orders those. budget_of gives a node's budget. A directory's is
 * set aside from the mount's, which keeps the rest, so making room in one never touches another.
 */
#pragma once

#include "store/containers/heap.h"
#include "store/eviction/effort.h"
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
    uint64_t size_bytes;      /* user.size, which the limit is or is on its way to; or else 0 */
    uint64_t keyless_bytes;   /* see keyless.c */
    double evict_cap;         /* see evict_allowed */
    size_t members;
    struct pool pools[POOL_KINDS];
    struct heap deadlines; /* Owner: expiry/. Each budget has one, so that it finds its own dead. */

    const struct policy *policy;
    struct policy_state policy_state;
    struct history history; /* of allkeys-adaptive */
    bool reranks;           /* The ranks of its unadopted nodes mean nothing to this policy. */

    struct budget *mount;       /* the mount's budget, which may be this one */
    struct budget *prev, *next; /* in the list of those in force, or of the guests */
    uint32_t directory_slot;    /* or 0 for the mount's */
    bool is_guest;              /* see budget.c */
    uint64_t stale_until;       /* Owner: groups/. */
    bool is_overdrawn;          /* see budget_note_overdraft */
    bool needs_trimming;
};

/* The one change of a directory's size that may be under way. */
struct resize {
    enum {
        RESIZE_NONE,
        RESIZE_JOINING,
        RESIZE_SIZING,
        RESIZE_ENDED
    } stage;
    uint64_t directory_id;
    uint64_t old_bytes; /* or 0 if the budget is new */
    int error;          /* once it has ended */
};

struct budgets {
    struct budget *in_force, *guests; /* the directories' */
    size_t count;                     /* of both */
    uint64_t reserved_bytes;          /* the sum of their limits */
    uint64_t freed_bytes;             /* all that has ever been refunded */
    uint64_t evictions;
    uint32_t unadopted_slots; /* The nodes in the first so many slots may be a past policy's. */
    bool need_tending;        /* One of them may be overdrawn, or be ready to be freed. */
    struct resize resize;
};

/* The budget whose limit this one's usage counts against. */
static inline struct budget *budget_payer(struct budget *budget)
{
    return budget->is_guest ? budget->mount : budget;
}

static inline uint64_t budget_limit(const struct budget *budget)
{
    return (budget->is_guest ? budget->mount : budget)->counters.size_bytes;
}

static inline uint64_t budget_usage(const struct budget *budget)
{
    return (budget->is_guest ? budget->mount : budget)->counters.used_bytes;
}

static inline uint32_t budget_slot(const struct budget *budget)
{
    return budget->directory_slot;
}

static inline struct heap *budget_deadlines(struct budget *budget)
{
    return &budget->deadlines;
}

static inline int64_t budget_next_due(const struct budget *budget)
{
    return heap_least_key(&budget->deadlines);
}

/* Its members may be in the wrong groups until groups/ reaches this epoch. */
static inline uint64_t budget_stale_until(const struct budget *budget)
{
    return budget->stale_until;
}

static inline void budget_set_stale_until(struct budget *budget, uint64_t epoch)
{
    budget->stale_until = budget_payer(budget)->stale_until = epoch;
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

/* budget.c */

/* What a directory pays for having a budget. */
uint32_t budget_cost(void);

/* Allocates what one more member needs. Returns 0 or -ENOMEM. */
int budget_reserve(struct budget *budget);

void budget_add_member(struct budget *budget);
void budget_remove_member(struct store *store, struct budget *budget);

/* Adds to the usage, or refunds it. It does not check the limit: see evict_make_room. */
void budget_charge(struct store *store, struct budget *budget, int64_t bytes);

/* Moves a member and its cost to a budget that has reserved for it. */
void budget_transfer(struct store *store, struct budget *from, struct budget *to, uint64_t bytes);

/*
 * For a charge that could not wait for room, as when a directory becomes a unit: if the budget is
 * over its limit now, a chore will evict to bring it back.
 */
void budget_note_overdraft(struct store *store, struct budget *budget);

/* If a directory with a group has a budget, gives its room back to the mount. The members stay. */
void budget_retire(struct store *store, const struct node *directory);

/* budgets.c */

void budgets_init(struct store *store);
void budgets_free(struct store *store);

/* Applies the store's settings, and the policy of the budget's directory. */
void budget_configure(struct store *store, struct budget *budget);

/* Whether the directories' budgets would leave enough of a mount of this size for the rest. */
bool budgets_fit_in(const struct store *store, uint64_t size_bytes);

uint64_t budgets_reserved(const struct store *store);

/* Makes this the mount's size, if it would then be overdrawn by `most_bytes` at most. It evicts
 * nothing. */
bool budgets_overdraw(struct store *store, uint64_t size_bytes, uint64_t most_bytes);

/* Takes a step in freeing the budgets that have been retired. Returns false if none can be taken.
 */
bool budgets_free_next(struct store *store);

/* Whether they have chores. The second frees or trims one, and returns false if none needed it. */
bool budgets_need_tending(const struct store *store);
bool budgets_tend_next(struct store *store);

void budget_count_eviction(struct store *store, const struct node *node);

/* resize.c. A directory that is changed must be held. */

/*
 * A directory's user.size, or 0. During a change the first gives the goal. The second gives how far
 * it has come, and counts a new budget only once it is complete.
 */
uint64_t budget_size_of(const struct node *node);
uint64_t budget_saved_size(const struct store *store, const struct node *directory);

/* The directory with a budget that this one is or lies in, or null. It is never stale. */
const struct node *budget_directory_above(const struct store *store, const struct node *directory);

/*
 * Sets a directory's size. Returns -EINVAL if budgets would nest, -EDQUOT if they are too many,
 * -ENOSPC if it or the rest of the mount cannot be made to fit, or -ENOMEM. After -EAGAIN it must
 * be called again.
 */
int budget_resize(struct store *store, struct node *directory, uint64_t size_bytes);
bool budget_is_being_resized(const struct store *store, const struct node *directory);

/* Takes a step in that, once nothing is stale. Returns 1, 0 if there was none, or -ENOMEM. */
int budget_resize_next(struct store *store);

/* Takes a directory's budget away. Returns 0 or -ENOMEM. */
int budget_remove(struct store *store, struct node *directory);

/* Gives a budget to a directory with a group that is being loaded. Returns 0, -EINVAL or -ENOMEM.
 */
int budget_import(struct store *store, struct node *directory, uint64_t size_bytes);

/* evict.c */

/*
 * Removes nodes until `bytes` more fit: dead ones first, and then live ones if `may_evict`. Returns
 * -ENOSPC, having evicted nothing live, if they cannot fit, or -ENOMEM. It returns -EAGAIN at the
 * end of a turn, and after it has had to help nodes to change groups. The caller must hold the
 * nodes that it is working on.
 */
int evict_make_room(struct store *store, struct budget *budget, uint64_t bytes, bool may_evict);

/* The same where only `memory_bytes` count against memory=, which otherwise all the bytes do. */
int evict_make_mixed_room(struct store *store, struct budget *budget, uint64_t bytes,
                          uint64_t memory_bytes, bool may_evict);

/* Whether keys may be evicted for one file that would grow to this size. */
bool evict_allowed(const struct budget *budget, uint64_t file_bytes);

/*
 * Takes one of the steps that come before any eviction: it removes a node that no user can reach
 * any more, or ends the building of a unit. Returns false if there is none.
 */
bool evict_dead(struct store *store, struct budget *budget);

/*
 * Evicts one victim. Returns false instead if evicting all that it may would still not make `bytes`
 * more fit in `size_bytes`.
 */
bool evict_live(struct store *store, struct budget *budget, uint64_t size_bytes, uint64_t bytes);

/* Takes one step of either kind. Returns 1, 0 if the usage is within the size, or -ENOSPC. */
int evict_towards(struct store *store, struct budget *budget, uint64_t size_bytes);

/* Frees the first of the nodes that wait to be forgotten, if there are too many. */
void evict_surplus_orphans(struct store *store, struct budget *budget);

/* anywhere.c */

enum scarcity {
    SHORT_OF_MEMORY,
    SHORT_OF_DISK,
};

/* As evict_dead, in any budget. */
bool evict_dead_anywhere(struct store *store);

/*
 * Evicts one victim from the budget that uses the most of what is scarce, and has any. Returns 0,
 * -ENOSPC if none has, or -EAGAIN or -ENOMEM as evict_make_room does.
 */
int evict_live_anywhere(struct store *store, enum scarcity scarcity, uint64_t limit_bytes);

/* pool.c */

/* Puts the node in the pool where it now belongs, or in none, and likewise its unit. */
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

/* Ranks a node afresh if it has come from a budget whose ranks cannot be compared with its own. */
void policy_note_transfer(struct store *store, struct node *node, const struct budget *from);

/* Ranks the node afresh, if the ranks in its budget are another policy's. */
void policy_adopt(struct store *store, struct node *node);

/* Hands one more node to a new policy. Returns false once there are none left. */
bool policy_adopt_next(struct store *store);

/* Does that for the rest of the turn. */
void policy_catch_up(struct store *store);

/*
 * Copies the policy's state, and returns the policy that the ranks belong to, or null if they are a
 * mixture.
 */
const struct policy *policy_export(const struct budget *budget, struct policy_state *state);

/*
 * Before nodes are loaded with the ranks of `policy`, which may be null: takes its state over if
 * the budget's policy ranks alike. Otherwise policy_adopt reranks them, until policy_end_adoption.
 */
void policy_import(struct budget *budget, const struct policy *policy,
                   const struct policy_state *state);
void policy_end_adoption(struct store *store);

/* keyless.c */

/* After any change to a directory: counts it in or out of the keyless, and then those above it. */
void keyless_update(struct store *store, const struct node *directory);

/* Counts a directory out before it loses this name. It is counted in again at its next update. */
void keyless_withdraw(struct store *store, const struct dentry *dentry);
