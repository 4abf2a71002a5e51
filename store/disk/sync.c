/*
 * Getting the files onto the disk before the commit that names them. Each is synced by itself,
 * because syncing their filesystem would wait for everybody else's data too.
 */
#include <fcntl.h>
#include <unistd.h>

#include "store/disk/inner.h"

void disk_begin_sync(struct store *store)
{
    store->disk->gathered_ns = store->now.boot_ns;
}

int disk_check_sync(struct store *store)
{
    struct disk *disk = store->disk;
    const int loss_error = disk->loss_error;

    if (disk->backings.awaited_edits > 0) {
        const int error = job_lasting_error(disk);
        return error ? error : -EAGAIN;
    }
    disk->loss_error = 0;
    return loss_error;
}

/* With all the writing begun first, the disk can order it, and each sync has little to wait for. */
static void begin_writeback(const struct disk *disk, uint64_t file_id)
{
    const int descriptor = directory_open_file(disk, file_id);

    if (descriptor < 0)
        return;
    (void)sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE); /* The sync reports errors. */
    close(descriptor);
}

/* Returns the error, with which this round fails. Later rounds pass the file over. */
static int give_up(const struct disk *disk, struct unsynced_file *file, int error)
{
    file->has_failed = true;
    (void)directory_remove_file(disk, file->file_id);
    return error;
}

static int sync_file(const struct disk *disk, struct unsynced_file *file)
{
    const int descriptor = file->has_failed ? -ENOENT : directory_open_file(disk, file->file_id);

    /* It may have been removed without its last edits, and then must not come back in a crash. */
    file->is_new |= descriptor == -ENOENT;
    if (descriptor == -ENOENT)
        return 0;
    /* A file that will never open must be given up, or it would fail every commit from now on. */
    if (descriptor < 0)
        return is_damage(descriptor) ? give_up(disk, file, -EIO) : descriptor;

    const int error = fdatasync(descriptor) == 0 ? 0 : -errno;
    close(descriptor);
    /* The kernel has given the data up, and would report success to a second attempt. */
    return error ? give_up(disk, file, error) : 0;
}

static int sync_names(const struct disk *disk)
{
    const struct backings *all = &disk->backings;
    bool is_synced[SHARDS] = {false};
    bool has_any = false;

    for (size_t i = 0; i < all->unsynced_count; i++) {
        const unsigned shard = directory_shard(all->unsynced[i].file_id);
        if (!all->unsynced[i].is_new || is_synced[shard])
            continue;

        const int error = directory_sync_shard(disk, shard);
        if (error)
            return error;
        is_synced[shard] = has_any = true;
    }
    return has_any && fsync(disk->directory) != 0 ? -errno : 0;
}

int disk_sync_files(struct disk *disk)
{
    const struct backings *all = &disk->backings;
    int loss_error = 0;

    for (size_t i = 0; i < all->unsynced_count && all->unsynced_count > 1; i++)
        begin_writeback(disk, all->unsynced[i].file_id);
    for (size_t i = 0; i < all->unsynced_count; i++) {
        const int error = sync_file(disk, &all->unsynced[i]);
        if (error && !all->unsynced[i].has_failed)
            return error;
        /* One round finds all that are lost, so that the next can succeed. */
        if (error)
            loss_error = error;
    }
    return loss_error ? loss_error : sync_names(disk);
}

static void lose_if_current(struct store *store, const struct unsynced_file *file)
{
    const struct node *owner = ids_find(&store->ids, file->owner_id);
    struct backing *backing = owner ? value_backing(&owner->value) : NULL;

    if (backing && backing->file_id == file->file_id)
        job_lose_value(store->disk, backing);
}

void disk_end_sync(struct store *store, int error)
{
    struct backings *all = disk_backings(store);

    /* After an error they all stay listed, for the next round. */
    for (size_t i = 0; error && i < all->unsynced_count; i++) {
        if (all->unsynced[i].has_failed)
            lose_if_current(store, &all->unsynced[i]);
    }
    if (error)
        return;
    free(all->unsynced);
    all->unsynced = NULL;
    all->unsynced_count = all->unsynced_capacity = 0;
}

void disk_settle(struct store *store, int error)
{
    struct disk *disk = store->disk;

    /* Nothing waits for a commit that has failed, since it may be their room that it lacks. */
    disk->backings.settled_ns = error ? store->now.boot_ns : disk->gathered_ns;
    if (is_full_disk(error) && !disk->stall_error)
        (void)limits_relieve(disk);
}
