/* Which handles go through the kernel's page cache, and keeping what that has of a file right. */
#pragma once

#include "fs/libfuse.h"

struct page_cache {
    bool can_map_direct_io; /* The kernel lets a handle that bypasses the cache be mapped. */
    bool has_lost_mapped_write;
};

/* For the init exchange, once the kernel has agreed that direct_io handles may be mapped. */
void page_cache_allow_bypass(struct fs *fs);

/* For a node that has just been opened: whether the handle is to be direct_io. */
bool page_cache_is_bypassed(const struct fs *fs, const struct node *node);

/* The kernel has written a mapping's page back, and we could not keep all of it. */
void page_cache_note_lost_write(struct fs *fs);

/* Just before store_close: drops the node's cached pages if they may be wrong. */
void page_cache_note_close(const struct fs *fs, const struct node *node);

/*
 * Puts a small value into the cache, which saves its first reader a READ. No other handle may be
 * open, since its user might have the page locked while it waits for us.
 */
void page_cache_push(const struct fs *fs, const struct node *node);

/*
 * Raises the size that the kernel has for the file to the true one, by putting its last byte into
 * the cache. That too is safe only while no handle that can lock a page is open. Returns false if
 * the byte would have to be waited for.
 */
bool page_cache_push_size(const struct fs *fs, const struct node *node);
