#include "store/eviction/history.h"

#include <stdlib.h>

#include "common/util.h"

#define WAYS       8
#define LEAST_SETS 16

/*
 * The clocks are in fixed point, and WHOLE_CACHE is their 1. A record keeps 6 bits of the fraction,
 * and 6 bits above it.
 */
#define WHOLE_CACHE     (UINT64_C(1) << 32)
#define TICKS_PER_CACHE 64
#define TICK            (WHOLE_CACHE / TICKS_PER_CACHE)
#define TIME_MASK       0xfffU

#define FINGERPRINT_MASK 0x7ffffU

struct record {
    uint32_t fingerprint : 19; /* never 0, unless the record is empty */
    uint32_t queue : 1;
    uint32_t time : 12;
};

struct history_set {
    struct record records[WAYS];
};

static uint32_t fingerprint_of(uint32_t hash)
{
    return (hash & FINGERPRINT_MASK) ?: 1;
}

static struct record record_for(const struct history *history, uint32_t hash, enum queue queue)
{
    return (struct record){
        .fingerprint = fingerprint_of(hash) & FINGERPRINT_MASK,
        .queue = queue == QUEUE_MAIN,
        .time = history->clocks[queue] / TICK & TIME_MASK,
    };
}

static uint32_t ticks_since(const struct history *history, struct record record)
{
    if (!record.fingerprint)
        return UINT32_MAX;
    return (uint32_t)(history->clocks[record.queue] / TICK - record.time) & TIME_MASK;
}

static struct record *set_for(const struct history *history, uint32_t hash)
{
    return history->sets[(uint64_t)hash * history->set_count >> 32].records;
}

/* Starts afresh when the number of keys has drifted too far from what it was made for. */
static bool fit(struct history *history, size_t keys)
{
    const size_t most = MAX(keys * HISTORY_BYTES_PER_KEY / sizeof(struct history_set), LEAST_SETS);

    if (history->set_count > most || history->set_count < most / 2) {
        history_clear(history);
        history->sets = calloc(most * 4 / 5, sizeof *history->sets);
        history->set_count = history->sets ? most * 4 / 5 : 0;
    }
    return history->sets != NULL;
}

void history_add(struct history *history, uint32_t hash, enum queue queue, size_t keys)
{
    if (!fit(history, keys))
        return;
    struct record *records = set_for(history, hash);
    struct record *oldest = records;

    for (size_t i = 1; i < WAYS; i++) {
        if (ticks_since(history, records[i]) > ticks_since(history, *oldest))
            oldest = &records[i];
    }
    history->clocks[queue] += WHOLE_CACHE / keys;
    *oldest = record_for(history, hash, queue);
}

bool history_take(struct history *history, uint32_t hash, enum queue *queue, double *age)
{
    if (!history->sets)
        return false;
    struct record *records = set_for(history, hash);

    for (size_t i = 0; i < WAYS; i++) {
        if (records[i].fingerprint != fingerprint_of(hash))
            continue;
        *queue = records[i].queue;
        *age = (double)ticks_since(history, records[i]) / TICKS_PER_CACHE;
        records[i].fingerprint = 0;
        return true;
    }
    return false;
}

void history_clear(struct history *history)
{
    free(history->sets);
    *history = (struct history){0};
}
