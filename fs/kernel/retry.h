/*
 * Finding the node that a request names, which may have gone.
 *
 * A key can die between the LOOKUP and the OPEN of one system call. ESTALE makes the kernel walk
 * the path again, so that `echo > key` creates the key rather than failing; but it does that only
 * once. So the next node that such a thread finds is held for it, and cannot go stale for it
 * until its call ends.
 */
#pragma once

#include "fs/libfuse.h"

struct retry {
    struct retrier *retriers;
    unsigned anonymous_count;
};

/* The node that a request names. If it is gone for this caller: replies, and returns null. */
struct node *resolve(fuse_req_t request, fuse_ino_t id);

/* The same for OPEN, which must not find a dead node even if others still have it open. */
struct node *resolve_for_open(fuse_req_t request, fuse_ino_t id);

/* Replies ESTALE. `open_node` is a dead, open node that the retry may meet again, or null. */
void retry_demand(fuse_req_t request, struct node *open_node);

/* Whether the caller has been told ESTALE already, and so would fail if it were told again. */
bool retry_is_under_way(fuse_req_t request);

/* Whether this node is the one that is held for the caller. */
bool retry_holds(fuse_req_t request, const struct node *node);

/* The caller's LOOKUP has found a node, which is held if the caller is retrying. */
void retry_note_found(fuse_req_t request, struct node *node);

/* The caller's system call is ending, with this node. */
void retry_end(fuse_req_t request, fuse_ino_t id);

/* Ends the retries that have run out of time, and returns when the next one does, or NEVER. */
int64_t retry_expire(struct fs *fs, int64_t now_ns);
