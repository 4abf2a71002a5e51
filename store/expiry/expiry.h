/*
 * Expiry: when a node dies, the rules that decide it, and the removal of the dead. All times here
 * are on the boot clock, and NEVER stands for none.
 */
#pragma once

#include "store/containers/heap.h"
#include "store/tree/tree.h"

struct expiry {
    struct heap budgets; /* the directories whose budgets have deadlines, by the first of those */
    size_t dated_directories; /* While there are none, nobody need look upwards for a deadline. */
    uint64_t dates_epoch;     /* rises whenever the dates that lie above some name may change */
};

/* index.c: the heaps of deadlines */

void expiry_init(struct expiry *expiry, const struct ids *ids);
void expiry_free(struct expiry *expiry);

/* Makes room for so many directories' budgets. Returns 0 or -ENOMEM. */
int expiry_fit_budgets(struct expiry *expiry, size_t budgets);

/* Brings the heap, and the counts of what has a deadline, up to date with a node. */
void expiry_reindex(struct store *store, struct node *node);

/* Takes the node out of both, before it changes groups. */
void expiry_withdraw(struct store *store, struct node *node);

/* Records that the names in a directory have other dates above them, as when it has moved. */
void expiry_note_moved_tree(struct expiry *expiry);

/* deadline.c: when a node dies */

/* The deadline from the node's TTL or date, if its fill ended now. */
int64_t lifetime_fixed(const struct store *store, const struct node *node);

/* The sooner of that and the end of its idle time, if it were closed now. */
int64_t lifetime_own(const struct store *store, const struct node *node);

/* The soonest date of a directory and of those above it, or 0 if it has left the tree. */
int64_t lifetime_directory_deadline(const struct store *store, const struct node *directory);

/*
 * The soonest that a directory's date takes any of the node's names. It may err on the early side.
 */
int64_t lifetime_names_deadline(const struct store *store, const struct node *node);

/* Keeps that answer right when the node gains a name in `parent`. */
void lifetime_note_name(const struct store *store, struct node *node, const struct node *parent);

/* When the node must be removed if nothing else happens, and so if its handles stay open. */
int64_t lifetime_due(const struct node *node);

/* Whether the node outlives its deadline for as long as it is open. */
bool lifetime_spares_if_open(const struct node *node);

/* How long the node lives after its last close. */
int64_t lifetime_idle(const struct node *node);

/* Tells the client if store_deadline has come closer than `previous_ns`. */
void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns);

/*
 * lifetime.c: changing one node's lifetime. The caller announces and reindexes the node afterwards.
 */

/* Give the node a TTL that starts now, or a date, of its own. */
void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns);
void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns);

/* Removes the node's TTL or date. */
void lifetime_clear(struct node *node);

/* Sets and restarts the idle time. Unless that is NEVER, the node must have extras. */
void lifetime_set_idle(struct store *store, struct node *node, int64_t idle_ns, bool as_own);

/* Starts the node's idle time afresh, as a use does. */
void lifetime_restart_idle(const struct store *store, struct node *node);

/* After a close: restarts the idle time, and starts the TTL if the last fill has ended. */
void lifetime_close(struct store *store, struct node *node);

/* Ends the node's fill if it is unopened, and no handle has taken it over in time. */
void lifetime_lapse(struct store *store, struct node *node);

/*
 * inherit.c: what fills and renames do to a lifetime and a pin. Here too the caller announces and
 * reindexes.
 */

/* Whether files written in a directory get an idle time. */
bool lifetime_gives_idle(const struct store *store, const struct node *directory);

/*
 * Call this on a held node before a fill in, or a rename into, `directory`. It adds the extras that
 * an inherited idle time needs, so that the calls below cannot fail. `replaced` may be null.
 * Returns the errors of extras_ensure.
 */
int lifetime_prepare(struct store *store, struct node *node, const struct node *directory,
                     const struct node *replaced);

/* Gives a new or revived key its directory's defaults, and nothing of its own. */
void lifetime_begin(struct store *store, struct node *node);

/* The same for a new regular file, whose fill begins before any handle is open. */
void lifetime_begin_unopened(struct store *store, struct node *node);

/* Applies the overwrite rule to a key that an open is truncating. */
void lifetime_begin_fill(struct store *store, struct node *node);

/* Apply the rules for a rename: over a live key, or else to another directory. */
void lifetime_replace(struct store *store, struct node *node, const struct node *replaced);
void lifetime_move(struct store *store, struct node *node);

/* The TTL, with its jitter, and the idle time that a unit would get now. Either may be NEVER. */
struct defaults lifetime_unit_defaults(struct store *store, const struct node *unit);

/*
 * For a held key that has come to be in a unit, or in none, without being renamed itself. One that
 * joins loses what it inherited. One that leaves takes over what was left of the unit's times, and
 * may be charged for extras.
 */
void lifetime_join_unit(struct store *store, struct node *node);
void lifetime_leave_unit(struct store *store, struct node *node, const struct defaults *left);

/* expire.c: removing the dead */

/* Whether a directory has been removed, or has expired, itself or with one above it. */
bool expire_is_gone(const struct store *store, const struct node *directory);

/* Whether a directory, which may be null, is what is left of a unit that was evicted. */
bool expire_was_evicted(const struct store *store, const struct node *directory);

/* Whether any such is still to be taken apart. store_expire_next does those first. */
bool expire_has_evicted_remains(const struct store *store);

/* The check on access. Returns whether the node is dead, in which case it may have been freed. */
bool expire_check_or_free(struct store *store, struct node *node);

/* Removes the budget's most overdue node, or one name below it. Returns false if none is due. */
bool expire_first(struct store *store, struct budget *budget, enum removal removal);
