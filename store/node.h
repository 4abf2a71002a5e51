/*
 * The records that the core of the store shares: nodes and their names. The client and persist/ see
 * none of this. Any module may read a field, but only the one named as its owner changes it, apart
 * from import.c, which fills in nodes that are being loaded.
 *
 * Most keys are one node, one dentry and one small value, so those are laid out to the byte, and
 * what few keys need is in `struct extras`.
 *
 * A node is freed, by node_reindex_or_free, once it has no name, no open handle and no hold, and
 * either the store removed it, or the user did and the client has forgotten it (or its room is
 * needed).
 */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "store/store.h"
#include "store/value/value.h"

/* One name of a node. Owner: tree/. */
struct dentry {
    UT_hash_handle hh;
    struct node *node;
    struct node *parent; /* null for the root's */
    uint32_t cell;       /* in the parent */
    char name[];
};

struct directory {
    /* Owner: tree/. directory.c explains the cells. */
    uintptr_t *cells;
    uint32_t dentries;
    uint32_t end; /* Cells from here on are not in use. */
    uint32_t capacity;
    uint32_t first_vacancy; /* its cell plus one, or 0 */
    uint32_t subdirectories;
    uint16_t height; /* No more levels of directories lie below it, though there may be fewer. */
    uint16_t levels_to_units; /* Owner: groups/. How far below it the units are, or 0. */
    char *last_path; /* allocated: where it was, once it has expired with files still in it */

    /* Owner: eviction/. keyless.c explains them. */
    uint32_t keyless_dentries;
    uint32_t keyless_bytes; /* its own cost if it is keyless, and otherwise 0 */

    /* Owner: attributes/. */
    struct defaults defaults;

    /* Owner: groups/. */
    struct group *group; /* or null */
};

/* A full mount that was saved must still fit in its size, so no node may come to cost more. */
static_assert(sizeof(struct directory) <= 80, "the allocator's next size is 96 bytes");

struct extras {
    /* Owner: attributes/. */
    struct attribute *attributes;

    /* Owner: expiry/. */
    int64_t idle_ns;      /* or NEVER */
    int64_t closed_ns;    /* what the idle time counts from; while unopened, when the fill lapses */
    int64_t names_end_ns; /* the cached result of lifetime_names_deadline */
    uint64_t names_epoch; /* the `dates_epoch` for which that result is good */

    /* Owner: tree/. */
    uint32_t cost; /* of the names and the attributes, whose part attributes/ adds */
    uint32_t links;
    struct dentry *names[]; /* oldest first, with room for at least one */
};

/* Where a node's TTL or date came from. */
enum lifetime_source {
    FROM_DIRECTORY,
    FROM_OWN_TTL,
    FROM_OWN_DATE,
};

enum heap_kind {
    HEAP_OF_DEADLINES,
    HEAP_OF_POOL, /* or, for a directory with a budget, which is in no pool, the heap of budgets */
};

/* The fields are in order of size, so that none is padded. The word in brackets is the owner. */
struct node {
    uint64_t id; /* [tree] */
    union {
        struct dentry *name;   /* [tree] its only one, or null */
        struct extras *extras; /* [tree] if `has_extras` */
    };
    union {
        struct value value;          /* [file] of a regular file or a symbolic link */
        struct directory *directory; /* [tree] of a directory */
        dev_t device;                /* [tree] of anything else */
    };
    int64_t deadline_ns; /* [expiry] while paused, the earliest that it can turn out to be */
    int64_t ttl_ns;      /* [expiry] the TTL that starts when a fill ends */
    int64_t rank;        /* [eviction] The lowest in a pool goes first. */
    int64_t atime_ns, mtime_ns, ctime_ns; /* [tree, file] wall time */
    uid_t uid;                            /* [tree] */
    gid_t gid;                            /* [tree] */
    uint32_t heap_index[2]; /* [containers] by enum heap_kind: its index plus one, or 0 */
    uint32_t references;    /* [tree] see store_reference */
    uint16_t mode;          /* [tree] */
    uint16_t opens;         /* [file; tree for a directory or a fixture] its handles */
    uint16_t fills;         /* [file] the handles that created or truncated it */
    uint16_t holds;         /* [tree] see store_hold */
    uint8_t birth;          /* [tree] see store_is_newborn */

    uint8_t fixture : 3; /* [tree] nonzero for the client's own nodes: see store_add_fixture */
    uint8_t pool : 3;    /* [eviction] enum pool_kind */
    uint8_t source : 2;  /* [expiry] enum lifetime_source */

    /* [tree] */
    bool has_extras : 1;
    bool staged : 1;     /* It lies in a staging directory, and is not a key yet. */
    bool died : 1;       /* The store removed it, not the user. */
    bool leased : 1;     /* The client has been allowed to cache one of its names. */
    bool is_counted : 1; /* It is counted as a key, or as a shared directory. */

    /* [file] */
    bool cut_off : 1;          /* A write to it failed: see file/shortfall.h. */
    bool changed : 1;          /* It has changed since its last CAUSE_SET, which tree/ sends too. */
    bool unread : 1;           /* Nobody has read it since it last changed. */
    bool began_write_only : 1; /* The first of its present run of handles could not read. */
    bool was_joined : 1;       /* A second handle has been opened during that run. */

    /* [expiry] */
    bool paused : 1;          /* Its TTL does not run until the fill ends. */
    bool unopened : 1;        /* A fill has begun that no handle has taken over yet. */
    bool owns_idle : 1;       /* Its idle time was set on it, and not inherited. */
    bool counts_as_timed : 1; /* It is counted in `keys_with_ttl`, or as a dated directory. */

    /* [attributes; expiry where they are inherited] */
    bool pinned : 1;
    bool owns_pin : 1; /* The pin was set on it, and not inherited. */
};

static_assert(sizeof(struct node) <= 112, "the allocator's next size is 128 bytes");

/* Whether it has a value and a lifetime. FIFOs, sockets and devices have neither. */
static inline bool node_has_value(const struct node *node)
{
    return S_ISREG(node->mode) || S_ISLNK(node->mode);
}

static inline uint32_t node_links(const struct node *node)
{
    return node->has_extras ? node->extras->links : node->name != NULL;
}

/* Returns one of the node's names, of which the oldest is 0, or null past the last. */
static inline struct dentry *node_name(const struct node *node, uint32_t index)
{
    if (index >= node_links(node))
        return NULL;
    return node->has_extras ? node->extras->names[index] : node->name;
}

/* Whether it counts among the keys, dead or alive. */
static inline bool node_is_key(const struct node *node)
{
    return !S_ISDIR(node->mode) && node_links(node) && !node->staged && !node->fixture;
}

static inline bool node_is_filling(const struct node *node)
{
    return node->fills > 0 || node->unopened;
}
