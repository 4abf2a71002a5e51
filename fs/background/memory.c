#include "fs/background/memory.h"

#include <jemalloc/jemalloc.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

#define MEBIBYTE (UINT64_C(1) << 20)

/* How much the store frees before the reaper looks for pages to return again. */
#define LOOK_EVERY (2 * MEBIBYTE)

/* Free pages that are kept, or rewriting a value would fault its memory in every time. */
#define SPARE_BYTES (3 * MEBIBYTE)

/* Large writes can evict scattered small keys faster than the reaper alone could close the gaps. */
#define MOVES_PER_EVICTION 8
#define MOST_MOVES         1024

/* Extents wiped after each reply. It is more than a request can write, so wiping keeps up. */
#define WIPES_PER_REQUEST 20

/*
 * jemalloc reads its options from this. The per-thread cache is off because it would defeat
 * compaction: each allocation that is moved would get the address that the last one gave up.
 */
const char *malloc_conf = "narenas:1,tcache:false,dirty_decay_ms:-1,muzzy_decay_ms:0,"
                          "lg_extent_max_active_fit:20,thp:never";

static uint64_t statistic(const char *name)
{
    size_t value = 0;
    size_t size = sizeof value;

    if ((errno = mallctl(name, &value, &size, NULL, 0)) != 0)
        report("cannot read the allocator's %s: %m", name);
    return value;
}

/* Returns the free pages to the system. The result is the unused bytes in the rest. */
static uint64_t purge(void)
{
    uint64_t epoch = 1; /* Writing it refreshes the statistics. */

    if ((errno = mallctl("epoch", NULL, NULL, &epoch, sizeof epoch)) != 0 ||
        (statistic("stats.arenas.0.pdirty") * statistic("arenas.page") > SPARE_BYTES &&
         (errno = mallctl("arena.0.purge", NULL, NULL, NULL, 0)) != 0))
        report("cannot return memory to the system: %m");

    const uint64_t active_bytes = statistic("stats.active");
    const uint64_t allocated_bytes = statistic("stats.allocated");
    return active_bytes - MIN(active_bytes, allocated_bytes);
}

bool memory_needs_tending(const struct fs *fs)
{
    return fs->memory.is_compacting || store_needs_wiping(fs->store) ||
           store_freed_memory(fs->store) - fs->memory.freed_at_look >= LOOK_EVERY;
}

static bool compact_next(struct fs *fs)
{
    return fs->memory.is_compacting = fs->memory.is_compacting && store_compact_next(fs->store);
}

bool memory_step(struct fs *fs)
{
    return store_wipe_next(fs->store) || compact_next(fs);
}

void memory_keep_pace(struct fs *fs, uint64_t evictions)
{
    for (size_t wipes = WIPES_PER_REQUEST; wipes > 0 && store_wipe_next(fs->store); wipes--)
        continue;
    for (uint64_t moves = MIN(evictions * MOVES_PER_EVICTION, MOST_MOVES); moves > 0; moves--) {
        if (!compact_next(fs))
            return;
    }
}

void memory_tend(struct fs *fs)
{
    struct memory *memory = &fs->memory;
    const uint64_t freed_bytes = memory->freed_at_look = store_freed_memory(fs->store);

    fs_unlock(fs);
    const uint64_t scattered_bytes = purge();
    fs_lock(fs);

    /* Compact only if much is scattered, and much has been freed since the last compaction. */
    const uint64_t worthwhile = store_memory_bytes(fs->store) / 16 + 2 * MEBIBYTE;
    if (!memory->is_compacting && scattered_bytes > worthwhile &&
        freed_bytes - memory->freed_at_compaction >= worthwhile / 2) {
        memory->freed_at_compaction = freed_bytes;
        memory->is_compacting = true;
        store_begin_compacting(fs->store);
    }
}
