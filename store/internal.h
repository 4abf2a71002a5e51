/* What the store's files share among themselves. */
#pragma once

#include <stdlib.h>

#include "store/heap.h"
#include "store/ids.h"
#include "store/names.h"
#include "store/store.h"
#include "store/util.h"

/* Nodes that may be removed for their room. One that is open or held is in none. */
enum pool_kind {
    POOL_NONE,
    POOL_ORPHANS,     /* unlinked, and only waiting for the client to forget them */
    POOL_DIRECTORIES, /* empty and without settings */
    POOL_KEYS,        /* what the policy may take */
    POOL_KINDS,
};

struct pool {
    struct heap by_rank;
    uint64_t bytes;
};

struct store {
    struct store_settings settings;
    struct store_observer observer;
    struct counters counters;
    struct instant now;

    struct ids ids;
    struct names names;
    size_t nodes;
    struct heap deadlines;
    size_t dated_directories; /* While there are none, nobody need look upwards for a deadline. */
    struct pool pools[POOL_KINDS];

    struct policy_state policy_state;
    uint32_t unadopted_slots; /* The nodes in the first so many are still the last policy's. */
    bool reranks;             /* and their ranks mean nothing to this one */
    unsigned short random_state[3];
};

struct listing {
    struct node *directory;
    struct entry *cursor; /* where the last read stopped; null past the end */
    struct listing *prev, *next;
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

/* node.c */

/* What an empty, nameless node costs. */
uint32_t node_base_cost(mode_t mode);
uint64_t node_cost(const struct node *node);

/* A nameless node, held once. The caller has made room. Returns null if memory ran out. */
struct node *node_new(struct store *store, const struct node_spec *spec, uint8_t fixture);

/* Changes the node's overhead. Its cost may change only while it is open or held. */
void node_charge(struct store *store, struct node *node, int64_t bytes);

/* After any change to a node: brings the heaps and counters up to date, or frees it. */
void node_refile(struct store *store, struct node *node);

/* The one way that the store removes a node: all its names go, and the node too unless in use. */
void node_remove(struct store *store, struct node *node, enum removal removal);

/* Frees a nameless node. */
void node_free(struct store *store, struct node *node);

/* entry.c. A node whose names change must be held. */

/* Adds a name that stands for nothing yet. Returns null if memory ran out. */
struct entry *entry_new(struct store *store, struct node *parent, const char *name);
void entry_bind(struct store *store, struct entry *entry, struct node *node, bool as_oldest);
void entry_unbind(struct store *store, struct entry *entry);

bool entry_is_listed(const struct entry *entry);

/* Unbinds and frees it. */
void entry_delete(struct store *store, struct entry *entry);

/* tree.c */

/* Returns -ENOENT unless the name has a live node. */
int tree_find(struct store *store, struct node *parent, const char *name, struct entry **entry);

/* Readies a name to be written. `*entry` is its live entry, or null. */
int tree_claim(struct store *store, struct node *parent, const char *name, struct entry **entry);

/* Whether the node may be unlinked or replaced by a call that expects a directory, or does not. */
int tree_check_removal(struct store *store, struct node *node, bool as_directory);

/* Stamps a directory whose entries the user changed, and the node that they belong to. */
void tree_stamp(const struct store *store, struct node *parent, struct node *node);

/* event.c */

void event_for_name(const struct store *store, enum cause cause, const struct entry *entry);
void event_for_node(const struct store *store, enum cause cause, const struct node *node);

/* file.c */

/* Sets the size of a node that is open or held. */
void file_truncate(struct store *store, struct node *node, uint64_t size);

/* Sends the event for a value that has changed, unless it is still being filled. */
void file_announce(struct store *store, struct node *node);

/* attribute.c */

/* Frees the plain attributes, and returns what they cost. */
uint32_t attributes_free(struct node *node);

/* lifetime.c. Those that change a node leave it to the caller to announce and refile it. */

/* The deadline from its TTL or date; from that or its idle time; and of all that is in a directory.
 */
int64_t lifetime_fixed(const struct store *store, const struct node *node);
int64_t lifetime_own(const struct store *store, const struct node *node);
int64_t lifetime_of_place(const struct store *store, const struct node *directory);

/* When the node must be removed if nothing else happens, or NEVER. */
int64_t lifetime_due(const struct node *node);
bool lifetime_spares_if_open(const struct node *node);

/* Tells the client if store_deadline has come closer than it was. */
void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns);

/* For a new key, or one made again: only its directory's settings. */
void lifetime_begin(struct store *store, struct node *node);
void lifetime_begin_fill(struct store *store, struct node *node);

/* After a close, which may have ended a fill. */
void lifetime_close(struct store *store, struct node *node);

/* Ends a fill that no handle took over in time. */
void lifetime_lapse(struct store *store, struct node *node);

/* After a rename over a live key, or else to another directory. */
void lifetime_replace(struct store *store, struct node *node, const struct node *replaced);
void lifetime_move(struct store *store, struct node *node);

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns);
void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns);
void lifetime_set_idle(struct store *store, struct node *node, int64_t idle_ns, bool as_own);
void lifetime_clear(struct node *node);

/* expire.c */

/* Whether a directory has been removed, or has expired, itself or with one above it. */
bool expire_is_gone(const struct store *store, const struct node *directory);

/* The lazy check. Returns whether the node is dead, in which case it may have been freed. */
bool expire_check(struct store *store, struct node *node);

/* Deals with the key that is longest overdue. Returns false if none is. */
bool expire_first(struct store *store, enum removal removal);

/* evict.c */

/* Tells the policy about a node that is open or held. */
void evict_note(struct store *store, struct node *node, enum key_event event);

/* Puts the node in the pool where it now belongs. */
void evict_refile(struct store *store, struct node *node);

/* Frees something that nobody can reach any more. Returns false if there is nothing. */
bool evict_dead(struct store *store);

/* Evicts one victim, unless all of them together could not make `bytes` more fit in `size_bytes`.
 */
bool evict_live(struct store *store, uint64_t size_bytes, uint64_t bytes);

/* Whether keys may be evicted for a file that would grow to this size. */
bool evict_allowed(const struct store *store, uint64_t file_bytes);

/*
 * Frees memory until `bytes` more fit. Returns -ENOSPC, having evicted nothing, if they cannot.
 * Callers hold the nodes that they are working on.
 */
int evict_make_room(struct store *store, uint64_t bytes, bool may_evict);
