/*
 * Keeping the daemon's memory near what the store uses. The allocator is told never to return pages
 * by itself, which it would do in the middle of a request; the reaper does it, outside the lock.
 */
#pragma once

#include "fs/libfuse.h"

struct memory {
    uint64_t freed_at_look;       /* store_freed_memory at the last memory_tend */
    uint64_t freed_at_compaction; /* and when the last compaction began */
    bool is_compacting;
};

bool memory_needs_tending(const struct fs *fs);

/* Wipes or moves a little. Returns false once there is nothing left to do. */
bool memory_step(struct fs *fs);

/* Returns free pages, and begins compacting if that would pay. Gives up the lock for a while. */
void memory_tend(struct fs *fs);

/* After each request, which does its share of wiping, and of compacting if it evicted. */
void memory_keep_pace(struct fs *fs, uint64_t evictions);
