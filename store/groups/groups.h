/*
 * Groups: which budget pays for each node, and which unit it is part of.
 *
 * A directory heads a group if it has a budget, or is a unit. The nodes below it are its members.
 * Each node's membership is recorded, and not worked out from its place, for two reasons: a node
 * that has lost its names must still be paid for, and a tree of a million files can join or leave a
 * group only a few at a time. Until they have, the tree is stale, and its budget evicts nothing.
 */
#pragma once

#include "store/containers/heap.h"
#include "store/containers/ids.h"
#include "store/node.h"

/* A unit counts as being built for this long after its last change. */
#define UNIT_BUILDING_TIME (5 * SECOND)

#define NO_UNIT_DEPTH (-1)

/* A tree that is one key. Its rank and its date are those of its directory's node. */
struct unit {
    uint64_t bytes; /* what its members cost */
    uint32_t members;
    uint32_t blockers; /* the members that keep it from being evicted */
    uint32_t opens;    /* the members that keep its idle time from running */
    uint32_t fills;    /* the members that keep its TTL from running */
    uint32_t unsaved;  /* the members that the listener's copy lacks */
    bool was_renamed;  /* and has not changed since, so that it is complete however new it is */

    int64_t ttl_ns, filled_ns; /* a duration or NEVER, and the time that it counts from */
    int64_t idle_ns, closed_ns;
    struct heap deadlines; /* of the members that have their own. The first ends the unit. */
    int64_t doomed_ns;     /* when it must end for a loss that the heap does not show, or NEVER */

    int64_t begun_ns;         /* when its latest building began */
    int64_t built_ns;         /* when it will have been built, or 0 if it has been */
    struct node *prev, *next; /* in the list of those that are being built */
};

/* What few directories need. It lasts while the directory has a setting, a role or members. */
struct group {
    int16_t unit_depth;          /* user.unit, or NO_UNIT_DEPTH */
    const struct policy *policy; /* user.policy, or null */
    struct budget *budget;       /* Owner: eviction/. It outlasts user.size, until it is empty. */
    bool is_unit;
    struct unit unit;
};

/* A group is known by its directory's slot. All zeros is the mount's budget, and no unit. */
struct membership {
    uint32_t budget_slot : 30;
    bool blocks : 1; /* These four say which of its unit's counts include it. */
    bool is_open : 1;
    uint32_t unit_slot : 30;
    bool is_filling : 1;
    bool is_unsaved : 1;
};

struct groups {
    /* By slot. A store that has never had a group has none, and pays nothing. */
    struct membership *memberships;
    uint32_t capacity;

    struct stale_directory *stale; /* a stack: see stale.c */
    size_t stale_count, stale_capacity;
    uint64_t stale_epoch; /* rises each time that the stack empties */

    struct node *building; /* the units that are being built, oldest change first */
};

static inline struct group *group_of(const struct node *node)
{
    return S_ISDIR(node->mode) ? node->directory->group : NULL;
}

static inline bool node_is_unit(const struct node *node)
{
    return group_of(node) && group_of(node)->is_unit;
}

static inline struct membership groups_membership(const struct groups *groups,
                                                  const struct node *node)
{
    return groups->memberships ? groups->memberships[ids_slot(node->id)] : (struct membership){0};
}

/* group.c */

void groups_free(struct groups *groups);

/* Makes room for the membership of a node in any slot up to this one. Returns 0 or -ENOMEM. */
int groups_reserve(struct store *store, uint32_t last_slot);

/* What a directory pays for its group, without a budget. */
uint32_t group_cost(void);

/*
 * Gives a held directory a group if it has none, after making room for that and for `other_bytes`.
 * Returns 0, -ENOMEM or an error of evict_make_room.
 */
int group_ensure(struct store *store, struct node *directory, uint64_t other_bytes);

/* The same, without making room. Returns false if memory ran out. */
bool group_attach(struct store *store, struct node *directory);

/* Frees the group of a directory that is being freed. */
void group_free(struct group *group);

/* Whether a node must stay, even without a name, because others are members of its group. */
bool group_has_members(const struct node *node);

/* For each reindexing: takes a nameless node out of its unit, and frees a group that is unused. */
void groups_reindex(struct store *store, struct node *node);

/* membership.c. The node must be held. */

/* Records the budget of a new node, which is no unit's member. Null forgets a node that is freed.
 */
void groups_enrol(struct store *store, const struct node *node, const struct budget *budget);

/* Whether a directory without a setting of its own would be a unit in `parent`. */
bool groups_makes_units(const struct node *parent);

/* The room that the node needs in `parent`'s budget in order to have a name there, less the name.
 */
uint64_t groups_arrival_cost(struct store *store, const struct node *node,
                             const struct node *parent);

/* Allocates what groups_update will need once the node is in `parent`. Returns 0 or -ENOMEM. */
int groups_prepare(struct store *store, struct node *node, const struct node *parent);

/*
 * Puts the node in the groups that its name in `parent` calls for, and marks what is below it as
 * stale if that must follow. It leaves ranks alone. Unless it was prepared it may return -ENOMEM.
 */
int groups_update(struct store *store, struct node *node, const struct node *parent);

/* stale.c */

/* Makes sure that marking two more directories as stale cannot fail. Returns 0 or -ENOMEM. */
int groups_reserve_stale(struct store *store);

/* Notes that the nodes in a directory may be in the wrong groups. */
void groups_mark_stale(struct store *store, const struct node *directory);

bool groups_are_stale(const struct store *store);

/* Whether any of the nodes that this budget pays for may be in the wrong groups. */
bool groups_are_stale_in(const struct store *store, const struct budget *budget);

/* Updates one stale node. Returns 1 if it did, 0 if there was none, or -ENOMEM. */
int groups_update_next(struct store *store);

/* Does that for the rest of the turn, so that a small tree is never seen stale. */
void groups_catch_up(struct store *store);

/* unit.c. Each of the calls that tell of a node does nothing if that is in no unit. */

/* Whether the files in a directory are members of a unit. */
bool unit_covers(const struct store *store, const struct node *directory);

/* Whether the unit may be evicted, as far as its own state goes. */
bool unit_is_evictable(const struct node *unit);

/* When a unit ends by its TTL, its idle time or a member's deadline, if it is let go at
 * `latest_ns`. */
int64_t unit_deadline(const struct node *unit, int64_t latest_ns);

/* What is left of the TTL of a directory that is or has just been a unit, or NEVER. */
int64_t unit_ttl_left(const struct store *store, const struct node *unit);

/* Makes a unit end by this time, whatever else happens. */
void unit_doom(struct store *store, struct node *unit, int64_t deadline_ns);

/* Brings the counts of the node's unit up to date with it. */
void unit_recount(struct store *store, const struct node *node);

/* Adds a change in a node's cost to its unit's. */
void unit_charge(struct store *store, const struct node *node, int64_t bytes);

/* These tell the units around a node, and the node if it is one, of a use, a change and a fill. */
void unit_note_use(struct store *store, struct node *node);
void unit_note_change(struct store *store, struct node *node);
void unit_note_fill(struct store *store, struct node *node);

/* If the node is a unit: it has been renamed, and so is complete. One that moved takes new
 * defaults. */
void unit_note_rename(struct store *store, struct node *node, bool has_moved);

/* If the node is a unit: its own default TTL or idle time has changed, and counts from now. */
void unit_note_defaults(struct store *store, struct node *node, bool of_ttl);

/* Records whether the listener's copy of the store lacks the node. */
void unit_note_unsaved(struct store *store, const struct node *node, bool is_unsaved);

/* When the next unit will have been built, or NEVER. */
int64_t unit_next_built(const struct store *store);

/* Ends the building of the oldest unit, if that is due by `time_ns`. Returns whether it was. */
bool unit_finish_next(struct store *store, int64_t time_ns);

/* Before the store removes a node of its own accord: ends the units that would lack it. */
void unit_drop_with(struct store *store, const struct node *node, bool has_expired);
