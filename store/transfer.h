/*
 * Export and import: all that persist/ knows of the store beyond store.h. Export shows the nodes
 * and reports their changes. Import builds them again in a new store.
 *
 * Nodes are addressed by slot, a small number that no two live nodes share. The root's is
 * STORE_ROOT_ID. Node pointers are borrowed, on the terms that store.h gives.
 */
#pragma once

#include <errno.h>

#include "store/listener.h"
#include "store/store.h"
#include "store/value/backing.h"
#include "store/value/chunks.h"

/* A node without its names, attributes and value. Times are NEVER where there is none. */
struct node_image {
    uint64_t id; /* Its low half is the slot. */
    mode_t mode;
    uid_t uid;
    gid_t gid;
    int64_t atime_ns, mtime_ns, ctime_ns; /* wall time */
    uint64_t size;                        /* of its value, or a device's number */
    int64_t deadline_ns; /* boot time, from its TTL or date, as if any fill ended now */
    int64_t closed_ns;   /* boot time from which a key's idle time counts, if it has one */
    int64_t rank;        /* for a directory, the boot time at which it became empty */
    int64_t effort_ns;   /* its user.cost, or 0 for the least */
    bool owns_ttl, owns_date, owns_idle, owns_effort;

    /* For a directory these are its defaults, and a duration of 0 is unset. */
    int64_t ttl_ns, idle_ns;
    bool owns_pin, pinned;
};

/* What a directory with a budget, a policy or a user.unit has, or one that is a unit. */
struct group_image {
    int64_t unit_depth;          /* or -1 */
    const struct policy *policy; /* or null */

    uint64_t size_bytes;            /* of its budget, or 0 */
    const struct policy *ranked_by; /* as export_policy gives it */
    struct policy_state policy_state;

    bool is_unit;
    bool is_partial; /* It is being built, or the listener's copy lacks one of its files. */
    int64_t rank;
    int64_t ttl_ns, filled_ns, idle_ns, closed_ns; /* two durations, and their boot times */
};

/* export.c */

/*
 * Reports every later change to the listener. The store must have been made with `persists`, and
 * frees the listener's context when it is freed itself.
 */
void export_listen(struct store *store, const struct change_listener *listener);
void *export_listener_context(const struct store *store);

struct instant export_now(const struct store *store);

/*
 * Copies the policy's state, and returns the policy that the ranks belong to, or null if a change
 * of policy has left a mixture.
 */
const struct policy *export_policy(const struct store *store, struct policy_state *state);

/* Slots run from 1 to the last. A vacant one gives null. The node may be dead, and is left so. */
uint32_t export_last_slot(const struct store *store);
struct node *export_node_in(const struct store *store, uint32_t slot);
uint32_t export_slot(const struct node *node);

struct node_image export_image(const struct store *store, const struct node *node);

/* Returns false if the node has nothing for such an image. */
bool export_group(const struct store *store, const struct node *node, struct group_image *image);

/*
 * Returns one of the node's names, oldest first, and sets its directory's slot. Returns null past
 * the last, and for the root.
 */
const char *export_name(const struct node *node, uint32_t index, uint32_t *parent_slot);

/* Gives `take` each plain attribute, newest first. It is good only until `take` returns. */
void export_attributes(const struct node *node,
                       void (*take)(void *context, const char *name, const char *value,
                                    size_t length),
                       void *context);

/*
 * Both return null unless there is a file or a symbolic link. The second is for taking its dirty
 * chunks, and its contents must not be changed.
 */
const struct value *export_value(const struct node *node);
struct value *export_value_in(struct store *store, uint32_t slot);

/*
 * Whether a copy of the store should have the node. Fixtures, staged files and unlinked files are
 * left out. A directory that has expired stays until it is empty.
 */
bool export_is_in_tree(const struct node *node);

/* Whether a fill is under way, and whether that is one that no handle has taken over yet. */
bool export_is_filling(const struct node *node);
bool export_is_unopened(const struct node *node);

/* Whether its deadline moves on with time, unreported, because it is open. */
bool export_is_sliding(const struct node *node);

/* A node's lists are its plain attributes and its names after the first. */
bool export_has_lists(const struct node *node);

/* What the node costs in memory: in all, and roughly for its lists. */
uint64_t export_cost(const struct node *node);
uint64_t export_lists_cost(const struct node *node);

/* Whether the node's budget has so much free room. */
bool export_has_room(struct store *store, const struct node *node, uint64_t bytes);

/* Records whether the listener's copy lacks a node that is in the tree, for its unit's image. */
void export_note_unsaved(struct store *store, const struct node *node, bool is_unsaved);

/* Ends the building of every unit, as nothing more will be written. */
void export_finish_units(struct store *store);

/* Ends an unopened fill whose time is up. Otherwise only the next access would notice. */
void export_lapse_fill(struct store *store, struct node *node);

/* Drops the client's references to the node, so that the client is told nothing more of it. */
void export_drop_references(struct node *node);

/*
 * import.c. Begin, import the policy, then every directory, then their groups, then the units, then
 * each key, and end. A node is made, then given its names and parts, and then finished. Keys
 * outside units are evicted as they arrive, so an import far larger than the size takes little more
 * memory than twice that.
 *
 * Those that return an int give 0, -ENOMEM or one of the errors below. After any error the store is
 * fit only for store_free.
 */

#define IMPORT_INVALID       (-EUCLEAN)   /* No store could have exported this. */
#define IMPORT_TOO_LARGE     (-EOVERFLOW) /* What may not be evicted does not fit in the size. */
#define IMPORT_OVERCOMMITTED (-E2BIG) /* The directories' budgets leave too little of the size. */
#define IMPORT_MISPLACED     (-EXDEV) /* It had a disk and this store has none, or the reverse. */

/* An import in progress. Only import.c uses the fields. */
struct import {
    struct store *store;
    uint64_t size_bytes;      /* the limit, which is lifted meanwhile */
    uint64_t directory_bytes; /* what directories and units take; no key is evicted for that yet */
    uint64_t rise_bytes;      /* the most that its nodes cost more than in the first release */
    uint64_t slack_bytes;     /* the most that making and undoing units can have overdrawn it by */
    bool is_oversize;         /* The latest node alone is over the size, and lacks some chunks. */
};

/* The store must be new. */
struct import import_begin(struct store *store);

/* `policy` is the one that the imported ranks belong to, or null. */
void import_policy(struct import *import, const struct policy *policy,
                   const struct policy_state *state);

/* Makes a nameless, held node with the image's id and type. The root exists already. */
int import_node(struct import *import, const struct node_image *image, struct node **node);

/* Add one name, oldest first, or one attribute, oldest first. Both copy their arguments. */
int import_name(struct import *import, struct node *node, uint32_t parent_slot, const char *name);
int import_attribute(struct import *import, struct node *node, const char *name, const char *value,
                     size_t length);

/* Copies a chunk into a value of `size` bytes. What lies past the size is only reserved. */
int import_chunk(struct import *import, struct node *node, uint64_t size,
                 const struct chunk *chunk);

/*
 * Ends a value: copies in `data`, if it was not given in chunks, sets the size, and marks it clean.
 */
int import_value(struct import *import, struct node *node, uint64_t size, const char *data,
                 size_t length);

/*
 * In place of import_value: gives it a file on the store's disk, and then each run of that file's
 * blocks. If the file is missing, the key is removed at the end.
 */
int import_file(struct import *import, struct node *node, uint64_t size, uint64_t file_id);
int import_blocks(struct import *import, struct node *node, struct range run);

/* Sets the rest of a held node from its image. */
void import_image(struct node *node, const struct node_image *image);

/* Finishes a directory, which stays held until the end. */
void import_finish_directory(struct import *import, struct node *node);

/* Sets a finished directory's budget and settings. After the last, end the directories. */
int import_group(struct import *import, struct node *node, const struct group_image *image);
int import_end_directories(struct import *import);

/* Restores a unit's state, if the directory is one by now. One that is partial expires. */
void import_unit(struct import *import, struct node *node, const struct group_image *image);

/* Finishes a key and unholds it. It is freed at once if it is dead, or is chosen to make room. */
int import_finish_key_or_free(struct import *import, struct node *node);

/* Removes what has expired, and brings the size back into force. */
int import_end(struct import *import);
