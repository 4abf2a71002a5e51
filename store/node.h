/*
 * What the store is made of. Its client sees none of this, but asks through inspect.h.
 *
 * Most keys are one node, one entry and one small value, so those are laid out to the byte, and
 * what few keys need is in `struct extras`.
 *
 * A node is freed once it has no name, no open handle and no hold, and either the store removed
 * it, or the user did and the client has forgotten it (or its room is needed).
 */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "store/store.h"
#include "store/value/value.h"

/* One name of a node. */
struct dentry {
    UT_hash_handle hh;
    struct node *node;
    struct node *parent; /* null for the root's */
    uint32_t cell;       /* in the parent */
    char name[];
};

struct directory {
    uintptr_t *cells; /* see directory.c */
    uint32_t entries;
    uint32_t end; /* Cells from here on are not in use. */
    uint32_t capacity;
    uint32_t first_vacancy; /* its cell plus one, or 0 */
    uint32_t subdirectories;
    uint32_t height; /* No more levels of directories lie below it, though there may be fewer. */
    uint32_t keyless_entries; /* For these two, see keyless.h. */
    uint32_t keyless_bytes;   /* its own cost if it is keyless, and otherwise 0 */
    struct defaults defaults;
    char *last_path; /* owned: where it was, once it has expired with files still in it */
};

struct extras {
    struct attribute *attributes;
    int64_t idle_ns;   /* or NEVER */
    int64_t closed_ns; /* what the idle time counts from; while unclaimed, when the fill lapses */
    uint32_t cost;     /* of the attributes and the names */
    uint32_t links;
    int64_t names_end_ns;   /* No directory's date takes one of its names before this, */
    uint64_t names_epoch;   /* provided that the store's `dates_epoch` is still this. */
    struct dentry *names[]; /* oldest first, with room for at least one */
};

enum lifetime_source {
    FROM_DIRECTORY,
    FROM_OWN_TTL,
    FROM_OWN_DATE,
};

enum heap_kind {
    HEAP_OF_DEADLINES,
    HEAP_OF_POOL,
};

struct node {
    uint64_t id;
    union {
        struct dentry *name; /* its only one, or null */
        struct extras *extras;
    };
    union {
        struct value value;          /* a regular file or a symbolic link */
        struct directory *directory; /* a directory */
        dev_t device;                /* anything else */
    };
    int64_t deadline_ns; /* While paused: the earliest that it can turn out to be. */
    int64_t ttl_ns;      /* what the end of a fill starts */
    int64_t rank;        /* The lowest in a pool goes first. */
    int64_t atime_ns, mtime_ns, ctime_ns; /* wall time */
    uid_t uid;
    gid_t gid;
    uint32_t places[2];  /* by enum heap_kind: its index plus one, or 0 */
    uint32_t references; /* see store_reference */
    uint16_t mode;
    uint16_t opens; /* handles, of a directory too */
    uint16_t fills; /* the handles that created or truncated it */
    uint16_t holds; /* see store_hold */
    uint8_t birth;  /* see store_is_newborn */

    uint8_t fixture : 3; /* nonzero for the client's own nodes: see store_add_fixture */
    uint8_t pool : 3;    /* enum pool_kind */
    uint8_t source : 2;  /* enum lifetime_source */
    bool has_extras : 1;
    bool paused : 1;           /* Its TTL does not run until the fill ends. */
    bool unclaimed : 1;        /* A fill has begun that no handle has taken over yet. */
    bool cut_off : 1;          /* A write to it failed: see shortfall.h. */
    bool changed : 1;          /* since it was last announced as set */
    bool unread : 1;           /* since it last changed */
    bool began_write_only : 1; /* The handle that it has been open since could not read. */
    bool was_joined : 1;       /* by another handle, since then */
    bool staged : 1;           /* It lies in a staging place, and is not a key yet. */
    bool died : 1;             /* The store removed it, not the user. */
    bool leased : 1;           /* The client has been allowed to cache one of its names. */
    bool pinned : 1;
    bool owns_pin : 1; /* rather than inheriting it */
    bool owns_idle : 1;
    bool is_counted : 1; /* among the keys, or a directory among the shared ones */
    bool counts_as_timed : 1;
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

/* The oldest is 0. Null past the last. */
static inline struct dentry *node_name(const struct node *node, uint32_t index)
{
    if (index >= node_links(node))
        return NULL;
    return node->has_extras ? node->extras->names[index] : node->name;
}
