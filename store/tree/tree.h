/*
 * The tree: nodes, their names and their costs. This is what it offers the other modules. It also
 * serves the calls of store.h that look up, make, list, rename and remove names.
 */
#pragma once

#include "store/node.h"
#include "store/tree/names.h"

struct tree {
    struct names names;
    size_t nodes;
    uid_t owner;                /* of the mount */
    size_t shared_directories;  /* see store_is_shared */
    uint32_t uncompacted_slots; /* Compaction has yet to visit the first so many slots. */
    uint64_t compacted_offset;  /* how far it has come in the value of the last of those */
};

/* Why the store removes a node. */
enum removal {
    EXPIRED_LAZY,
    EXPIRED_ACTIVE,
    EVICTED,
    CUT_OFF,   /* Its fill ran out of room. */
    LOST,      /* The file with its bytes is missing or damaged. */
    ABANDONED, /* It was closed in a staging directory. */
};

/* Makes the root. Returns 0 or -ENOMEM, and tree_free is needed either way. */
int tree_init(struct store *store, const struct store_config *config);

/* Frees every node and dentry, without telling the client. */
void tree_free(struct store *store);

/* node.c */

/*
 * Makes a nameless node that is held once. The caller has made room for it in the budget. Returns
 * null if memory ran out.
 */
struct node *node_new(struct store *store, struct budget *budget, const struct node_spec *spec,
                      uint8_t fixture);

/* Sets the ctime of a node that the user has changed, and tells the listener. */
void node_stamp(struct store *store, struct node *node);

/*
 * Every change to a node ends here. It brings the heaps and counters up to date, and frees the node
 * if nothing keeps it any more.
 */
void node_reindex_or_free(struct store *store, struct node *node);

/* Takes a held node out of its groups' heaps and counters, until it is next reindexed. */
void node_withdraw(struct store *store, struct node *node);

/*
 * The one way in which the store removes a node of its own accord. It sends the events, counts the
 * removal and takes all the node's names. The node is freed unless it is in use. Its unit goes too.
 */
void node_remove_or_free(struct store *store, struct node *node, enum removal removal);

/* references.c: makes the node newborn, as store_is_newborn sees it. */
void node_note_birth(const struct store *store, struct node *node);

/* cost.c. A node's cost may change only while it is open or held, and so in no pool. */

/* What an empty, nameless node of this type costs. */
uint32_t node_base_cost(mode_t mode);

/* What the node costs with its names, attributes and value, but without the store's surcharge. */
uint64_t node_cost(const struct node *node);

/* Charges the node's budget for a change in its cost: by the difference, or given the old cost. */
void node_charge(struct store *store, const struct node *node, int64_t bytes);
void node_recharge(struct store *store, const struct node *node, uint64_t old_cost);

/* extras.c. The node must be open or held. */

/*
 * Gives the node extras if it has none, after making room for them and for `other_bytes`. Returns
 * 0, -ENOMEM or an error of evict_make_room.
 */
int extras_ensure(struct store *store, struct node *node, uint64_t other_bytes, bool may_evict);

/* What extras cost with room for one name. */
uint32_t extras_base_cost(void);

/* Gives extras to a node that has none, without making room. Returns false if memory ran out. */
bool extras_attach(struct store *store, struct node *node);

/* dentry.c. The node must be held. */

/*
 * Gives the node another name, for which the caller has made room. A second name needs extras.
 * Returns null if memory ran out.
 */
struct dentry *dentry_add(struct store *store, struct node *parent, const char *name,
                          struct node *node);

/* Takes the name from its node and its directory. An expired directory is freed with its last. */
void dentry_free(struct store *store, struct dentry *dentry);

/* directory.c */

/* Returns one of the directory's dentries, or null if it is empty. */
struct dentry *directory_last(const struct node *node);

/* Returns the dentry in a cell before the directory's end, or null if that is vacant. */
struct dentry *directory_dentry(const struct node *node, uint32_t cell);

/* lookup.c: whether a directory is `ancestor`, or lies below it. */
bool tree_is_within(const struct node *directory, const struct node *ancestor);

/* event.c: these tell the client what became of one name, or of each of a node's names. */
void event_for_name(const struct store *store, enum cause cause, const struct dentry *dentry);
void event_for_node(const struct store *store, enum cause cause, const struct node *node);
