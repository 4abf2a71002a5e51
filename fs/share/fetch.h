/*
 * Bringing a copy up to date before a request uses it. Requests for one path share a fetch, and
 * those for different paths overlap.
 *
 * Replies and invalidations come on different connections, and so can pass each other. A fetch
 * during which its key is reported to have changed is spoiled: the requests that were waiting
 * already may use its result, since it was true during their calls, but the copy stays stale.
 */
#pragma once

#include "fs/share/claims.h"
#include "fs/share/link.h"

#define ABSENCE_SLOTS 4096

struct fetch {
    struct call call;
    uint64_t hash;
    bool is_spoiled;
    bool is_superseded; /* We have published a newer value since, and the copy has that. */
    struct fetch *prev, *next;
    char path[PATH_MAX];

    /* For a download. */
    uint64_t node_id, size, received;
    char snapshot[SCRATCH_KEY_SIZE]; /* the key of a copy on the server, or empty */
    bool wants_snapshot;
    bool is_holding; /* the node, against eviction */
};

struct fetches {
    struct fetch *running;
    uint64_t absences[ABSENCE_SLOTS]; /* the hashes of some paths that are known not to exist */
};

/*
 * Each returns true if the request may go on, and otherwise has made it wait, or has replied with
 * an error. The first is for a name in a shared directory, which may then turn out not to exist.
 */
bool fetch_name(fuse_req_t request, struct node *parent, const char *name);

/* For a shared node. Only `with_value` fills a hollow one. */
bool fetch_node(fuse_req_t request, const struct node *node, bool with_value);

/* For a shared directory and all those above it, whose TTLs a new value may inherit. */
bool fetch_directories(fuse_req_t request, const struct node *directory);

/* For a path that has changed, or for all if it is null. */
void fetches_spoil(struct fs *fs, const char *path);
void fetches_supersede(struct fs *fs, const char *path);

/* For download.c: answers those that wait, with 0 to make them look again, and frees the fetch. */
void fetch_end(struct fs *fs, struct fetch *fetch, int status);
