/*
 * Telling the kernel to drop what it has cached of a node. None of these notifications waits for a
 * lock that a client could have while it waits for us, so any thread may send them.
 */
#pragma once

#include "fs/libfuse.h"

#define NOTICE_BATCH 128

/* Nodes that have gone, and whose inodes the kernel is to drop. */
struct notices {
    uint64_t ids[NOTICE_BATCH];
    bool invalidates[NOTICE_BATCH]; /* Its attributes and pages must be dropped first. */
    uint32_t count;

    /* One part of a large value, whose pages are dropped ahead of the rest; or a length of 0. */
    uint64_t part_id;
    off_t part_offset;
    off_t part_length;
};

struct notify {
    struct notices pending;
    struct large_notice *large; /* for the reaper: dropping their pages is slow */
    bool can_prune;
    bool is_collecting;
};

/* Begin after the init exchange: it asks the kernel whether it can prune. */
void notify_begin(struct fs *fs);
void notify_end(struct fs *fs);

/* Makes the kernel fetch the node's attributes again, or those and its contents. */
void notify_invalidate_attributes(const struct fs *fs, const struct node *node);
void notify_invalidate_pages(const struct fs *fs, const struct node *node);

/* For a node that has lost its names but is still in use, and for one that is being freed. */
void notify_died(struct fs *fs, const struct node *node);
void notify_freed(struct fs *fs, const struct node *node);

/* Sends the notices that are pending. */
void notify_flush(struct fs *fs);

/*
 * Dropping inodes and pages is most of the work of expiry, and requests need not wait for it. So
 * the reaper collects notices while it has the lock, until they are enough, and sends them without
 * it.
 */
void notify_begin_collecting(struct fs *fs);
bool notify_has_collected_enough(const struct fs *fs);
struct notices notify_end_collecting(struct fs *fs);
void notify_send(const struct fs *fs, const struct notices *notices);

/* Only the reaper sends the notices of large values. Collecting takes one, or returns false. */
bool notify_has_large(const struct fs *fs);
bool notify_collect_large(struct fs *fs);
