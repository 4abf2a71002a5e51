/*
 * S3-FIFO (Yang et al., SOSP 2023), simulated as a yardstick. New keys go to a small queue, and
 * move to the main one if they are hit there, or come back while the ghost queue knows them.
 */
#include <utlist.h>

#include "tests/bench/bench.h"

#define MOST_HITS 3

enum place {
    NOWHERE,
    SMALL,
    MAIN,
    GHOST,
    PLACES
};

struct entry {
    enum place place;
    unsigned hits;
    struct entry *prev, *next;
};

struct s3fifo {
    struct entry *entries; /* by key */
    struct entry *oldest[PLACES];
    size_t length[PLACES];
    size_t room, main_room; /* The ghost queue is as long as the main one. */
    unsigned hits_to_promote;
};

static void move(struct s3fifo *cache, struct entry *entry, enum place place, unsigned hits)
{
    if (entry->place != NOWHERE) {
        CDL_DELETE(cache->oldest[entry->place], entry);
        cache->length[entry->place]--;
    }
    if (place != NOWHERE) {
        CDL_APPEND(cache->oldest[place], entry);
        cache->length[place]++;
    }
    entry->place = place;
    entry->hits = hits;
}

static void evict_from_main(struct s3fifo *cache)
{
    struct entry *entry;

    while ((entry = cache->oldest[MAIN])->hits > 0)
        move(cache, entry, MAIN, entry->hits - 1);
    move(cache, entry, NOWHERE, 0);
}

/* Evicts nothing if every key earns promotion. */
static void evict_from_small(struct s3fifo *cache)
{
    struct entry *entry;

    while ((entry = cache->oldest[SMALL]) && entry->hits >= cache->hits_to_promote)
        move(cache, entry, MAIN, 0);
    if (entry)
        move(cache, entry, GHOST, 0);
    if (cache->length[GHOST] > cache->main_room)
        move(cache, cache->oldest[GHOST], NOWHERE, 0);
}

static bool serve(void *context, size_t key)
{
    struct s3fifo *cache = context;
    struct entry *entry = &cache->entries[key];

    if (entry->place == SMALL || entry->place == MAIN) {
        entry->hits = MIN(entry->hits + 1, MOST_HITS);
        return true;
    }
    const enum place place = entry->place == GHOST ? MAIN : SMALL;
    move(cache, entry, NOWHERE, 0);
    while (cache->length[SMALL] + cache->length[MAIN] >= cache->room) {
        if (cache->length[MAIN] > cache->main_room || cache->length[SMALL] == 0)
            evict_from_main(cache);
        else
            evict_from_small(cache);
    }
    move(cache, entry, place, 0);
    return false;
}

double s3fifo_hit_ratio(const struct trace *trace, size_t room_keys, unsigned hits_to_promote)
{
    size_t highest = 0;

    for (size_t i = 0; i < trace->length; i++)
        highest = MAX(highest, trace->keys[i]);
    struct s3fifo cache = {
        .entries = allocate(highest + 1, sizeof *cache.entries),
        .room = room_keys,
        .hits_to_promote = hits_to_promote,
        .main_room = room_keys - room_keys / 10,
    };
    const double ratio = trace_hit_ratio(trace, serve, &cache);
    free(cache.entries);
    return ratio;
}
