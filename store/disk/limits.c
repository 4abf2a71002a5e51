/*
 * The two limits that no budget knows of: memory=, and a disk that others fill. Both evict from
 * whichever budget uses the most.
 */
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/disk/inner.h"

/* For how long a measurement of the disk is trusted, while it says that there is room. */
#define MEASUREMENT_LIFE (10 * MILLISECOND)

/* What is left free, for the index to commit in: a share of what the store holds, up to a limit. */
#define RESERVE_DIVISOR    16
#define MOST_RESERVE_BYTES (8 << 20)

/* A quota shows in no measurement, so after a refusal the disk counts as full for this long. */
#define REFUSAL_LIFE MINUTE

/* For how long a refusal may keep the store from its client's requests. */
#define RELIEF_TURN (500 * MICROSECOND)

static int refuse(struct store *store)
{
    budget_counters(&store->budget)->rejected++;
    return -ENOSPC;
}

static int evict_for_memory(struct store *store, uint64_t limit_bytes)
{
    return evict_dead_anywhere(store) ? 0
                                      : evict_live_anywhere(store, SHORT_OF_MEMORY, limit_bytes);
}

int disk_fit_memory(struct store *store, uint64_t bytes)
{
    const struct disk *disk = store->disk;
    int error = 0;

    if (bytes == 0 || disk->is_loading)
        return 0;
    while (!error && store_memory_bytes(store) + bytes > disk->memory_bytes)
        error = turn_is_over(store) ? -EAGAIN : evict_for_memory(store, disk->memory_bytes);
    return error == -ENOSPC ? refuse(store) : error;
}

void disk_begin_load(struct disk *disk)
{
    disk->is_loading = true;
}

bool disk_trim_memory(struct store *store, uint64_t allowance_bytes)
{
    const uint64_t limit_bytes = store->disk->memory_bytes + allowance_bytes;
    int error = 0;

    while ((!error || error == -EAGAIN) && store_memory_bytes(store) > limit_bytes) {
        store->disk->load.has_outgrown_memory = true;
        error = store->disk->is_loading ? evict_live_anywhere(store, SHORT_OF_MEMORY, limit_bytes)
                                        : evict_for_memory(store, limit_bytes);
    }
    return store_memory_bytes(store) <= limit_bytes;
}

void disk_end_load(struct store *store)
{
    const uint64_t evictions = store_evictions(store);

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        struct backing *backing = node ? backing_of(node) : NULL;

        if (backing && !backing->exists)
            job_lose_value(store->disk, backing);
    }
    while (store_expire_next(store))
        continue;
    store->disk->is_loading = false;
    store->disk->load.evicted_with_lost = store_evictions(store) - evictions;
}

struct disk_load disk_load_outcome(const struct store *store)
{
    return store->disk ? store->disk->load : (struct disk_load){0};
}

static uint64_t reserve_bytes(const struct disk *disk)
{
    return MIN(disk->store->charged_bytes / RESERVE_DIVISOR, MOST_RESERVE_BYTES);
}

static void measure(struct disk *disk)
{
    const struct store *store = disk->store;
    const struct backings *all = &disk->backings;
    struct statvfs status;

    disk->measured_ns = store->now.boot_ns;
    disk->capacity_bytes = UINT64_MAX;
    disk->is_tight = false;
    /* If a filesystem will not say what it has, only its refusals tell that it is full. */
    if (fstatvfs(disk->directory, &status) != 0 || status.f_blocks == 0)
        return;

    const uint64_t free_bytes = (geteuid() ? status.f_bavail : status.f_bfree) * status.f_frsize;
    const uint64_t ours = store->charged_bytes + all->discarded_bytes;

    disk->capacity_bytes = free_bytes + ours - MIN(all->edit_bytes, ours);
    disk->is_tight = free_bytes < all->edit_bytes + 2 * reserve_bytes(disk);
    if (!disk->is_tight && disk->capacity_bytes > disk->held_bytes + 2 * reserve_bytes(disk) &&
        (!disk->refused_ns || store->now.boot_ns - disk->refused_ns > REFUSAL_LIFE))
        disk->held_bytes = 0;
}

static bool fits(const struct disk *disk, uint64_t bytes)
{
    return disk->store->charged_bytes + bytes <= disk->capacity_bytes;
}

/*
 * Evicts one key for a full disk. It stops at half of what the store held, or whatever is filling
 * the disk would empty the store. A file that is growing does not count towards the half that
 * stays.
 */
static int evict_for_disk(struct disk *disk, uint64_t growing_bytes)
{
    struct store *store = disk->store;

    disk->held_bytes = MAX(disk->held_bytes, store->charged_bytes);
    disk->is_tight = true;
    if (evict_dead_anywhere(store))
        return 0;
    if (store->charged_bytes - growing_bytes <= disk->held_bytes / 2)
        return -ENOSPC;
    return evict_live_anywhere(store, SHORT_OF_DISK, disk->held_bytes);
}

int disk_fit_growth(struct store *store, const struct node *node, uint64_t bytes)
{
    struct disk *disk = store->disk;

    if (bytes == 0)
        return 0;
    if (store->now.boot_ns - disk->measured_ns > MEASUREMENT_LIFE ||
        !fits(disk, bytes + reserve_bytes(disk)))
        measure(disk);
    /* What could not fit even in half of the store's room is not worth evicting for. */
    if (bytes > disk->capacity_bytes - MIN(disk->capacity_bytes, store->charged_bytes / 2))
        return refuse(store);

    const uint64_t reserve = reserve_bytes(disk);
    int error = 0;
    while (!error && !fits(disk, bytes + reserve))
        error = turn_is_over(store) ? -EAGAIN : evict_for_disk(disk, node_cost(node));
    if (error != -ENOSPC)
        return error;
    return fits(disk, bytes + reserve / 2) ? 0 : refuse(store);
}

bool limits_relieve(struct disk *disk)
{
    struct store *store = disk->store;
    const uint64_t wanted = disk->backings.edit_bytes + reserve_bytes(disk);
    const uint64_t old_bytes = store->charged_bytes;
    int error = 0;

    disk->refused_ns = store->now.boot_ns;
    disk->is_tight = true;
    if (disk->backings.discarded_bytes > 0)
        return true;
    store_begin_turn(store, RELIEF_TURN);
    while (!error && !turn_is_over(store) && store->charged_bytes + wanted > old_bytes)
        error = evict_for_disk(disk, 0);
    return error != -ENOSPC || store->charged_bytes < old_bytes;
}

struct disk_counters disk_counters(const struct store *store)
{
    const struct disk *disk = store->disk;

    return (struct disk_counters){
        .memory_bytes = disk->memory_bytes,
        .memory_used_bytes = store_memory_bytes(store),
        .disk_unwritten_bytes = disk->backings.edit_bytes,
        .disk_lost = disk->lost_values,
    };
}
