/* What the store's files share among themselves. */
#pragma once

#include <stdlib.h>

#include "common/util.h"
#include "store/heap.h"
#include "store/ids.h"
#include "store/keyless.h"
#include "store/names.h"
#include "store/persist/ledger.h"
#include "store/policies/history.h"
#include "store/shortfall.h"
#include "store/store.h"

/* Nodes that may be removed for their room. One that is open or held is in none. */
enum pool_kind {
    POOL_NONE,
    POOL_ORPHANS,     /* unlinked, and only waiting for the client to forget them */
    POOL_DIRECTORIES, /* empty and without settings */
    POOL_PROBATION,   /* what the policy may take, with a negative rank */
    POOL_KEYS,        /* and with any other */
    POOL_KINDS,
};

struct pool {
    struct heap by_rank;
    uint64_t bytes;
};

/* What the policies remember. All zeros is the start. */
struct policy_state {
    int64_t ticks;    /* rises with each event */
    int64_t turnover; /* rises as the cache's contents are replaced */
    int64_t main_end; /* The rest is allkeys-adaptive's. */
    double share_shift;
    struct history history;
};

struct store {
    struct store_settings settings;
    struct store_observer observer;
    struct counters counters;
    struct instant now;

    struct ids ids;
    struct names names;
    size_t nodes;
    uid_t owner;
    size_t shared_directories;
    uint64_t freed_bytes;
    struct discards discards;
    uint32_t uncompacted_slots;
    uint64_t compacted_offset; /* in the value of the last of those */
    struct heap deadlines;
    size_t dated_directories; /* While there are none, nobody need look upwards for a deadline. */
    uint64_t dates_epoch;     /* rises whenever the dates that lie above some name may change */
    uint64_t keyless_bytes;
    struct shortfall *shortfalls;
    int64_t turn_left_ns; /* see store_begin_turn */
    struct pool pools[POOL_KINDS];

    struct policy_state policy_state;
    uint32_t unadopted_slots; /* The nodes in the first so many are still the last policy's. */
    bool reranks;             /* and their ranks mean nothing to this one */
    unsigned short random_state[3];

    struct ledger *ledger; /* or null */
};

/* An attribute that means nothing to the store. */
struct attribute {
    struct attribute *next;
    uint32_t length; /* of the value */
    char name[];     /* and after its NUL, the value */
};

/* Why the store removes a node. */
enum removal {
    EXPIRED_LAZY,
    EXPIRED_ACTIVE,
    EVICTED,
    CUT_OFF,   /* a fill that ran out of room */
    ABANDONED, /* closed in a staging place */
};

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

static inline void note_change(struct store *store, const struct node *node, enum change change)
{
    if (store->ledger && !node->fixture)
        ledger_note(store, node, change);
}

/* node.c */

/* What each node costs on top, for its place in the ledger. */
uint32_t node_surcharge(const struct store *store);

/* The user has changed it. */
void node_stamp(struct store *store, struct node *node);

/* What an empty, nameless node costs. */
uint32_t node_base_cost(mode_t mode);
uint64_t node_cost(const struct node *node);

/* A nameless node, held once. The caller has made room. Returns null if memory ran out. */
struct node *node_new(struct store *store, const struct node_spec *spec, uint8_t fixture);

/* Accounts for a change in the node's cost, which may happen only while it is open or held. */
void node_charge(struct store *store, const struct node *node, int64_t bytes);

/* The same, given what it cost before. */
void node_recharge(struct store *store, const struct node *node, uint64_t old_cost);

/* Makes it newborn. */
void node_note_birth(const struct store *store, struct node *node);

/* After any change to a node: brings the heaps and counters up to date, or frees it. */
void node_refile(struct store *store, struct node *node);

/* The one way that the store removes a node: all its names go, and the node too unless in use. */
void node_remove(struct store *store, struct node *node, enum removal removal);

/* Frees a nameless node. */
void node_free(struct store *store, struct node *node);

/* extras.c. The node must be open or held. */

size_t extras_bytes(uint32_t links);
uint32_t extras_base_cost(void);

/* Gives the node its extras if it has none, making room for them and for `other_bytes`. */
int extras_ensure(struct store *store, struct node *node, uint64_t other_bytes, bool may_evict);

/* For when there is room. Both return false if memory ran out. */
bool extras_attach(struct store *store, struct node *node);
bool extras_fit_names(struct node *node, uint32_t links);

/* directory.c */

int directory_add(struct dentry *entry);
void directory_put(struct dentry *entry, uint32_t cell);
void directory_free(struct directory *directory);
void directory_remove(const struct dentry *entry);

/* Any one entry, or null if it is empty. */
struct dentry *directory_last(const struct node *node);

/* After its node has moved in memory: moves the rest, and points its entries at the node. */
void directory_relocate(struct node *node);

/* Closes up some vacancies. Returns false if another call could do more. */
bool directory_tidy(const struct node *node);

/* entry.c. A node whose names change must be held, and there must be room. */

/* Both return null if memory ran out. A second name needs the node to have extras. */
struct dentry *entry_add(struct store *store, struct node *parent, const char *name,
                         struct node *node);
struct dentry *entry_new(struct store *store, struct node *parent, const char *name);

/* `to` takes the place of `from`, and so its age: a new entry for a move, a bound one otherwise. */
void entry_move(struct store *store, struct dentry *from, struct dentry *to);
void entry_replace(struct store *store, struct dentry *from, struct dentry *to);
void entry_exchange(struct store *store, struct dentry *first, struct dentry *second);
void entry_delete(struct store *store, struct dentry *entry);
void entry_relocate(struct store *store, struct node *node, uint32_t index);
bool entry_is_listed(const struct dentry *entry);

/* tree.c */

/* Returns -ENOENT unless the name has a live node. */
int tree_find(struct store *store, struct node *parent, const char *name, struct dentry **entry);

/* Readies a name to be written. `*entry` is its live entry, or null. */
int tree_claim(struct store *store, struct node *parent, const char *name, struct dentry **entry);

/* Whether the node may be unlinked or replaced by a call that expects a directory, or does not. */
int tree_check_removal(struct store *store, struct node *node, bool as_directory);

/* Whether the node, or if it is null a new directory, may be put in `parent`. */
int tree_check_depth(const struct node *parent, const struct node *node);

/* Stamps a directory whose entries the user changed, and the node that they belong to. */
void tree_stamp(struct store *store, struct node *parent, struct node *node);

/* event.c */

void event_for_name(const struct store *store, enum cause cause, const struct dentry *entry);
void event_for_node(const struct store *store, enum cause cause, const struct node *node);

/* For the events of what is in a directory that is about to lose its name. */
void event_remember_path(const struct node *directory);

/* file.c */

/* Sets the size of a node that is open or held. */
int file_truncate(struct store *store, struct node *node, uint64_t size);

/* Sends the event for a value that has changed, unless it is still being filled. */
void file_announce(struct store *store, struct node *node);

/* attributes/attribute.c */

/* Sets one that is not a setting, on a held node. */
int attribute_put(struct store *store, struct node *node, const char *name, const char *value,
                  size_t length, int flags);

/* For a node with extras. The caller recharges it. */
void attributes_free(struct node *node);
void attributes_relocate(struct node *node);

/* lifetime.c. Those that change a node leave it to the caller to announce and refile it. */

/* The deadline from its TTL or date; from that or its idle time; and of all that is in a directory.
 */
int64_t lifetime_fixed(const struct store *store, const struct node *node);
int64_t lifetime_own(const struct store *store, const struct node *node);
int64_t lifetime_of_place(const struct store *store, const struct node *directory);

/* No directory's date takes any of the node's names before this. It may err on the early side. */
int64_t lifetime_of_names(const struct store *store, const struct node *node);

/* When the node must be removed if nothing else happens, or NEVER. */
int64_t lifetime_due(const struct node *node);
bool lifetime_spares_if_open(const struct node *node);

/* Tells the client if store_deadline has come closer than it was. */
void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns);

/* The node's idle time, or NEVER. */
int64_t lifetime_idle(const struct node *node);

/* Whether files written in a directory get an idle time. */
bool lifetime_gives_idle(const struct node *directory);

/*
 * An idle time needs extras, so this comes before a fill or a rename into `directory`, which then
 * cannot fail. `replaced` may be null.
 */
int lifetime_prepare(struct store *store, struct node *node, const struct node *directory,
                     const struct node *replaced);

/* For a new key, or one made again: only its directory's settings. */
void lifetime_begin(struct store *store, struct node *node);
void lifetime_begin_unclaimed(struct store *store, struct node *node);
void lifetime_begin_fill(struct store *store, struct node *node);

/* After a close, which may have ended a fill. */
void lifetime_close(struct store *store, struct node *node);

/* Starts the node's idle time afresh, as a use does. */
void lifetime_restart_idle(const struct store *store, struct node *node);

/* Ends a fill that no handle took over in time. */
void lifetime_lapse(struct store *store, struct node *node);

/* After a rename over a live key, or else to another directory. */
void lifetime_replace(struct store *store, struct node *node, const struct node *replaced);
void lifetime_move(struct store *store, struct node *node);

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns);
void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns);
/* Any but NEVER needs extras. */
void lifetime_set_idle(struct store *store, struct node *node, int64_t idle_ns, bool as_own);
void lifetime_clear(struct node *node);

/* expire.c */

/* Whether a directory has been removed, or has expired, itself or with one above it. */
bool expire_is_gone(const struct store *store, const struct node *directory);

/* The lazy check. Returns whether the node is dead, in which case it may have been freed. */
bool expire_check(struct store *store, struct node *node);

/* Deals with the key that is longest overdue. Returns false if none is. */
bool expire_first(struct store *store, enum removal removal);

/* configure.c */

/* Makes the policy forget all that it knows, and start on store_adopt_next. */
void configure_restart_policy(struct store *store);

/* Has the policy rank a held node afresh. */
void configure_adopt(struct store *store, struct node *node);

/* evict.c */

/* For the policies: the keys that they may take. Index 0 has the lowest rank. */
size_t evict_candidates(const struct store *store);
struct node *evict_candidate(const struct store *store, size_t index);
void evict_rerank(struct store *store, struct node *key, int64_t rank);

/* Tells the policy about a node that is open or held. */
void evict_note(struct store *store, struct node *node, enum key_event event);

/* Puts the node in the pool where it now belongs. */
void evict_refile(struct store *store, struct node *node);

/* Frees the oldest of the nodes that wait to be forgotten, if they are too many. */
void evict_surplus_orphans(struct store *store);

/* Frees something that nobody can reach any more. Returns false if there is nothing. */
bool evict_dead(struct store *store);

/* Evicts one victim, unless all of them together could not make `bytes` more fit in `size_bytes`.
 */
bool evict_live(struct store *store, uint64_t size_bytes, uint64_t bytes);

/* Whether keys may be evicted for a file that would grow to this size. */
bool evict_allowed(const struct store *store, uint64_t file_bytes);

/*
 * Frees memory until `bytes` more fit. Returns -ENOSPC, having evicted nothing, if they cannot,
 * or -EAGAIN at the end of a turn. Callers hold the nodes that they are working on.
 */
int evict_make_room(struct store *store, uint64_t bytes, bool may_evict);
