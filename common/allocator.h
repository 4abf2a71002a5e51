/* What the store knows about its allocator, jemalloc. */
#pragma once

#include <jemalloc/jemalloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Returns what the allocator spends on a request, which is its size class: it adds no header. */
static inline uint64_t allocation_cost(uint64_t bytes)
{
    return bytes ? nallocx((size_t)bytes, 0) : 0;
}

/* Like free, for memory that held users' data: a secret must not outlive its key. */
static inline void free_wiped(void *data)
{
    if (data)
        explicit_bzero(data, malloc_usable_size(data));
    free(data);
}

/* Like realloc to a size above zero, but leaves none of the old bytes in what it gives up. */
static inline void *realloc_wiped(void *old, size_t old_bytes, size_t new_bytes)
{
    if (new_bytes < old_bytes)
        explicit_bzero((char *)old + new_bytes, old_bytes - new_bytes);
    if (old && allocation_cost(new_bytes) == malloc_usable_size(old))
        return old;

    void *moved = malloc(new_bytes);
    if (moved && old) {
        memcpy(moved, old, old_bytes < new_bytes ? old_bytes : new_bytes);
        free_wiped(old);
    }
    return moved;
}

/*
 * Moves an allocation to fight fragmentation: the allocator fills its oldest pages first, so moving
 * everything empties the others. Returns the new address, having freed the old one. Returns the old
 * one if the allocation has pages of its own, or if memory ran out.
 */
static inline void *relocated(void *old, size_t bytes)
{
    const size_t has_own_pages = 16384;

    if (!old || bytes >= has_own_pages)
        return old;
    void *moved = malloc(bytes);
    if (!moved)
        return old;
    memcpy(moved, old, bytes);
    free_wiped(old);
    return moved;
}
