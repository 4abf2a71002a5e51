/*
 * Which names were evicted lately, from which of two queues, and how long ago. It keeps a
 * fingerprint for each, in small sets, so it may lose one early and is rarely wrong.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that it takes for each key in the cache. Every key pays for this. */
#define HISTORY_BYTES_PER_KEY 12

enum queue {
    QUEUE_PROBATION,
    QUEUE_MAIN,
};

/* All zeros is an empty history. */
struct history {
    struct history_set *sets;
    size_t set_count;
    uint64_t clocks[2]; /* by queue: its evictions so far, in fractions of the cache */
};

/*
 * Records an eviction. `keys` is how many the cache has now. If memory ran out, it records nothing.
 */
void history_add(struct history *history, uint32_t hash, enum queue queue, size_t keys);

/*
 * Finds a name and removes it, or returns false. `*age` is its queue's evictions since then, as a
 * multiple of the cache.
 */
bool history_take(struct history *history, uint32_t hash, enum queue *queue, double *age);

void history_clear(struct history *history);
