/*
 * What the store is made of. Clients may read these structures; only the store changes them.
 *
 * A node is freed once it has no name, no open handle and no hold, and either the store removed
 * it, or the user did and the client has forgotten it (or its room is needed).
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "store/hash.h"
#include "store/value.h"

/* One name of a node. */
struct entry {
    UT_hash_handle hh;
    struct node *node;
    struct entry *prev, *next;           /* in the directory, newest first */
    struct entry *prev_name, *next_name; /* of the node, oldest first */
    uint64_t position;                   /* in listings */
    struct node *parent;                 /* The hash key is `parent` and `name` together. */
    char name[];
};

enum pin {
    PIN_UNSET,
    PIN_OFF,
    PIN_ON,
};

/* A directory's settings for the files written below it. Zero leaves one to the parent. */
struct defaults {
    int64_t ttl_ns;
    int64_t idle_ns;
    enum pin pin;
};

struct directory {
    struct entry *entries;
    struct listing *listings; /* those in progress */
    uint64_t last_position;
    uint32_t subdirectories;
    struct defaults defaults;
    char *last_path; /* owned: where it was, once it has expired with files still in it */
};

enum lifetime_source {
    FROM_DIRECTORY,
    FROM_OWN_TTL,
    FROM_OWN_DATE,
};

struct lifetime {
    int64_t deadline_ns; /* While paused: the earliest that it can turn out to be. */
    int64_t ttl_ns;      /* what the end of a fill starts */
    uint8_t source;      /* enum lifetime_source */
    bool paused;         /* until the fill ends */
};

struct node {
    uint64_t id;
    struct entry *names;
    struct attribute *attributes;
    union {
        struct value value;          /* a regular file or a symbolic link */
        struct directory *directory; /* a directory */
        dev_t device;                /* anything else */
    };
    struct lifetime lifetime;
    int64_t idle_ns;   /* or NEVER */
    int64_t closed_ns; /* what the idle time counts from */

    int64_t born_ns; /* on the boot clock; the next three are wall time */
    int64_t atime_ns, mtime_ns, ctime_ns;
    uid_t uid;
    gid_t gid;
    mode_t mode;

    uint32_t overhead;   /* the cost of everything but the value */
    uint32_t links;      /* the length of `names` */
    uint32_t opens;      /* handles and listings */
    uint32_t fills;      /* the handles that created or truncated it */
    uint32_t holds;      /* see store_hold */
    uint32_t references; /* see store_reference */

    uint32_t deadline_place; /* in the heap of deadlines */
    uint32_t pool_place;     /* in its pool */
    int64_t rank;            /* The lowest in a pool goes first. */
    uint8_t pool;            /* enum pool_kind */

    uint8_t fixture;    /* nonzero for the client's own nodes: see store_add_fixture */
    bool died : 1;      /* The store removed it, not the user. */
    bool unclaimed : 1; /* A fill has begun that no handle has taken over yet. */
    bool cut_off : 1;   /* Its fill ran out of room. */
    bool changed : 1;   /* since it was last announced as set */
    bool staged : 1;    /* It lies in a staging place, and is not a key yet. */
    bool pinned : 1;
    bool owns_pin : 1; /* rather than inheriting it */
    bool owns_idle : 1;
    bool is_timed : 1; /* It is counted as having a deadline. */
};

/* Whether it has a value and a lifetime. FIFOs, sockets and devices have neither. */
static inline bool node_has_value(const struct node *node)
{
    return S_ISREG(node->mode) || S_ISLNK(node->mode);
}

/* The directory of its oldest name. Null for the root, and once removed. */
static inline struct node *node_parent(const struct node *node)
{
    return node->names ? node->names->parent : NULL;
}
