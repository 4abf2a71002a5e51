/* What the store knows about its allocator, jemalloc. */
#pragma once

#include <jemalloc/jemalloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* What the allocator spends on a request: its size class. There is no header. */
static inline uint64_t allocation_cost(uint64_t bytes)
{
    return bytes ? nallocx((size_t)bytes, 0) : 0;
}

/*
 * Moves an allocation, and returns its new address, or the old one if it is not worth it or memory
 * ran out. The allocator fills its oldest pages first, so moving everything empties the others.
 */
static inline void *relocated(void *old, size_t bytes)
{
    const size_t has_own_pages = 16384;
    void *new = old &&bytes < has_own_pages ? malloc(bytes) : NULL;

    if (!new)
        return old;
    memcpy(new, old, bytes);
    free(old);
    return new;
}
