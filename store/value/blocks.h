/*
 * Which blocks of a file take disk. Knowing this in memory lets a write be charged, and a hole be
 * found, without asking the disk. A file without holes needs no allocation for it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "store/value/range.h"

/* What the usual filesystems allocate at a time. */
#define BLOCK_BYTES_ON_DISK UINT64_C(4096)

/* All zeros is no blocks. */
struct blocks {
    uint64_t bytes;
    struct block_runs *runs; /* or null, if the blocks are the first `bytes` of the file */
};

static inline uint64_t block_start(uint64_t offset)
{
    return offset - offset % BLOCK_BYTES_ON_DISK;
}

static inline uint64_t block_end(uint64_t offset)
{
    return block_start(offset + BLOCK_BYTES_ON_DISK - 1);
}

/*
 * Adding takes every block that the range touches, and removing only those that it covers. Both
 * return false, having changed nothing, if memory ran out.
 */
bool blocks_add(struct blocks *blocks, struct range range);
bool blocks_remove(struct blocks *blocks, struct range range);

/* By how much `bytes` would grow with the same call of blocks_add. */
uint64_t blocks_growth(const struct blocks *blocks, struct range range);

/* The runs of blocks, in order, and never touching. */
size_t blocks_run_count(const struct blocks *blocks);
struct range blocks_run(const struct blocks *blocks, size_t index);

/* The first offset from `offset` on that is in a hole, or in a block; or else UINT64_MAX. */
uint64_t blocks_seek(const struct blocks *blocks, uint64_t offset, bool hole);

/* The memory that the record takes. */
uint64_t blocks_memory(const struct blocks *blocks);
void blocks_free(struct blocks *blocks);
