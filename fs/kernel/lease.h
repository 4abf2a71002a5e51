/*
 * How long the kernel may cache a name or a file's attributes without asking again: a lease.
 *
 * A cached name can be withdrawn only by a notification that waits for a directory lock, which a
 * client may have while it waits for us. That would deadlock, so names are never withdrawn. Instead
 * every lease ends before its key can die, and a request that brings a deadline closer is answered
 * only once the leases have run out.
 */
#pragma once

#include "fs/libfuse.h"

/* A time in which no names are leased. */
struct lease_pause {
    int64_t start_ns;
    int64_t end_ns;
};

struct lease {
    struct lease_pause pauses[2]; /* for files, and for directories */
};

/* For how many seconds the kernel may trust a name's absence. */
double lease_for_miss(void);

/* By this long from now, every lease that has been given will have ended. */
int64_t lease_longest_life(void);

/* A node as the kernel is to cache it. If that reaches it with a name, call store_reference. */
struct fuse_entry_param lease_entry(const struct fs *fs, const struct node *node);

/* Delays the current request's reply until no lease can outlast the node's new, sooner deadline. */
void lease_advance_deadline(struct fs *fs, const struct node *node, int64_t previous_ns,
                            int64_t deadline_ns);
