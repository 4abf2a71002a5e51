/*
 * Keeping the daemon's memory near what the store uses. The allocator is told never to return pages
 * by itself, which it would do in the middle of a request; the reaper does it, outside the lock.
 */
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <unistd.h>

#include "fs/fs.h"
#include "fs/report.h"

#define MEBIBYTE (UINT64_C(1) << 20)

/* How much is freed between looks. */
#define LOOK_EVERY (2 * MEBIBYTE)

/* Spare memory that is not worth returning. */
#define SPARE_BYTES (3 * MEBIBYTE)

/* Large writes can evict scattered small keys faster than the reaper alone could close the gaps. */
#define MOVES_PER_EVICTION 8
#define MOST_MOVES         4096

/* A thread's cache would hand a moved allocation its neighbour's old place. */
const char *malloc_conf = "narenas:1,tcache:false,dirty_decay_ms:-1,muzzy_decay_ms:0,"
                          "lg_extent_max_active_fit:20,thp:never";

/* Without /proc, assume the worst. */
static uint64_t resident_bytes(void)
{
    const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    char text[128] = "";
    char *pages;

    if (file < 0)
        return UINT64_MAX;
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    if (length <= 0 || !(pages = strchr(text, ' ')))
        return UINT64_MAX;
    return strtoull(pages, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void memory_begin(struct fs *fs)
{
    const uint64_t resident = resident_bytes();
    fs->memory.base_bytes = (resident == UINT64_MAX ? 0 : resident) + SPARE_BYTES;
}

bool memory_needs_tending(const struct fs *fs)
{
    return fs->memory.is_compacting ||
           store_freed_bytes(fs->store) - fs->memory.freed_at_look >= LOOK_EVERY;
}

bool memory_compact_step(struct fs *fs)
{
    return fs->memory.is_compacting = fs->memory.is_compacting && store_compact_next(fs->store);
}

void memory_keep_pace(struct fs *fs, uint64_t evictions)
{
    for (uint64_t moves = MIN(evictions * MOVES_PER_EVICTION, MOST_MOVES); moves > 0; moves--) {
        if (!memory_compact_step(fs))
            return;
    }
}

void memory_tend(struct fs *fs)
{
    struct memory *memory = &fs->memory;
    const uint64_t used_bytes = store_counters(fs->store)->used_bytes;
    const uint64_t freed_bytes = memory->freed_at_look = store_freed_bytes(fs->store);

    fs_leave(fs);
    uint64_t resident = resident_bytes();
    if (resident > used_bytes + memory->base_bytes) {
        if ((errno = mallctl("arena.0.purge", NULL, NULL, NULL, 0)) != 0)
            report("cannot return memory to the system: %m");
        resident = resident_bytes();
    }
    fs_enter(fs);

    /* What is left is scattered. Moving all that is in use must pay for itself, in bytes freed. */
    const uint64_t worthwhile = used_bytes / 32 + MEBIBYTE;
    if (!memory->is_compacting && resident > used_bytes + memory->base_bytes + worthwhile &&
        freed_bytes - memory->freed_at_compaction >= worthwhile) {
        memory->freed_at_compaction = freed_bytes;
        memory->is_compacting = true;
        store_begin_compacting(fs->store);
    }
}
