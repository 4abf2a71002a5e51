/*
 * Choosing the next job, and taking in how it went. A job has one file to itself: it writes that
 * file's oldest edits and then does one read, or else it removes the file.
 *
 * An edit that fails for a cause that may pass, such as a full disk, is kept and tried again. That
 * is a stall, during which no further edits are admitted.
 */
#include <unistd.h>
#include <utlist.h>

#include "common/allocator.h"
#include "store/disk/inner.h"

/* Writers wait once the edits take this much memory. */
#define MOST_EDIT_BYTES (2 << 20)

/* Waking a thread costs as much as a request, so work waits until it is this large or this old. */
#define WORTHWHILE_BYTES (512 << 10)
#define LONGEST_LAZINESS (20 * MILLISECOND)

#define MOST_JOB_BYTES (1 << 20)

/* How long a discarded file may wait for its commit. */
#define LONGEST_REPRIEVE (5 * SECOND)

/* A stall is tried again this often, and by any caller that meets it once it is no longer news. */
#define RETRY_PERIOD SECOND
#define STALL_NEWS   (20 * MILLISECOND)

static struct backing *first_in(const struct disk *disk, enum queue_kind kind)
{
    return disk->backings.queues[kind].first;
}

static bool is_stalled(const struct disk *disk)
{
    return disk->stall_error && disk->backings.edit_bytes > 0;
}

/* Past this, discarded files do not wait for their commit. Past twice this, writers wait. */
static uint64_t discard_allowance(const struct disk *disk)
{
    return store_settings(disk->store)->size_bytes / 32 + (8 << 20);
}

/* When the file of a discarded value may go. */
static int64_t reprieve_end(const struct disk *disk, const struct backing *backing)
{
    const struct backings *all = &disk->backings;

    if (!backing)
        return NEVER;
    if (disk->is_tight || is_stalled(disk) || all->discarded_bytes > discard_allowance(disk) ||
        (!backing->has_outlasted && backing->waiting_since_ns < all->settled_ns))
        return 0;
    return backing->waiting_since_ns + LONGEST_REPRIEVE;
}

static bool may_cut(const struct backing *backing)
{
    return backing && backing->waiting_since_ns < backing->all->settled_ns;
}

static int64_t lazily(const struct disk *disk, enum queue_kind kind, bool is_urgent)
{
    if (!first_in(disk, kind))
        return NEVER;
    return is_urgent ? 0 : disk->backings.queues[kind].since_ns + LONGEST_LAZINESS;
}

static int64_t writing_due(const struct disk *disk)
{
    const struct backings *all = &disk->backings;

    if (may_cut(first_in(disk, QUEUE_CUTS)))
        return 0;
    if (!is_stalled(disk))
        return lazily(disk, QUEUE_EDITS, all->awaited_edits || all->edit_bytes >= WORTHWHILE_BYTES);
    if (!first_in(disk, QUEUE_EDITS))
        return NEVER;
    /* Trying before the removals are done would fail again, and evict more than is needed. */
    return disk->is_exhausted || all->discarded_bytes > 0 ? disk->stalled_ns + RETRY_PERIOD : 0;
}

static int64_t removing_due(const struct disk *disk)
{
    const bool is_urgent = disk->is_tight || is_stalled(disk) || disk->backings.awaited_edits ||
                           disk->backings.discarded_bytes >= WORTHWHILE_BYTES;
    const int64_t reprieved_ns = MIN(reprieve_end(disk, first_in(disk, QUEUE_COMMIT)),
                                     reprieve_end(disk, first_in(disk, QUEUE_REFILLS)));

    return MIN(lazily(disk, QUEUE_REMOVALS, is_urgent), reprieved_ns);
}

int64_t disk_job_due(const struct store *store, enum disk_work work)
{
    if (work == DISK_READING)
        return lazily(store->disk, QUEUE_READS, true);
    return work == DISK_WRITING ? writing_due(store->disk) : removing_due(store->disk);
}

/* During a refill the index keeps the key's old row, which is no use without the old file. */
static bool is_being_refilled(const struct disk *disk, const struct backing *backing)
{
    const struct node *owner = ids_find(&disk->store->ids, backing->owner_id);

    return owner && node_links(owner) && node_is_filling(owner);
}

/* Ends the wait of the first discarded file in a queue, if it is over. */
static void end_reprieve(struct disk *disk, enum queue_kind kind)
{
    struct backing *backing = first_in(disk, kind);

    if (reprieve_end(disk, backing) > disk->store->now.boot_ns)
        return;
    if (kind == QUEUE_COMMIT && is_being_refilled(disk, backing)) {
        backing->has_outlasted = true;
        backing_requeue(backing);
    } else {
        backing_condemn(backing);
    }
}

static struct backing *next_backing(struct disk *disk, enum disk_work work)
{
    if (work == DISK_READING)
        return first_in(disk, QUEUE_READS);
    if (work == DISK_WRITING) {
        if (may_cut(first_in(disk, QUEUE_CUTS)))
            backing_apply_cut(first_in(disk, QUEUE_CUTS));
        return first_in(disk, QUEUE_EDITS);
    }
    end_reprieve(disk, QUEUE_COMMIT);
    end_reprieve(disk, QUEUE_REFILLS);
    return first_in(disk, QUEUE_REMOVALS);
}

static void take_edits(struct disk_job *job)
{
    uint64_t bytes = 0;

    for (struct edit *edit = job->backing->edits;
         edit && job->edit_count < JOB_EDITS && bytes < MOST_JOB_BYTES; edit = edit->next) {
        job->edits[job->edit_count++] = edit;
        bytes += edit->kind == EDIT_WRITE ? edit->range.end - edit->range.start : 0;
    }
}

bool disk_take_job(struct store *store, enum disk_work work, struct disk_job *job)
{
    struct disk *disk = store->disk;
    struct backing *backing = next_backing(disk, work);

    if (!backing)
        return false;
    *job = (struct disk_job){
        .disk = disk,
        .backing = backing,
        .read = backing->reads,
        .file_id = backing->file_id,
        .stored_size = backing->stored_size,
        .descriptor = work == DISK_REMOVING ? descriptor_take(backing) : descriptor_of(backing),
        .exists = backing->exists,
        .removes = work == DISK_REMOVING,
    };
    /* A read takes edits along, or a stream of reads would keep them from ever being written. */
    if (!backing->is_condemned && (work == DISK_WRITING || !is_stalled(disk)))
        take_edits(job);
    backing->is_in_job = true;
    backing_requeue(backing);
    return true;
}

void job_lose_value(struct disk *disk, struct backing *backing)
{
    struct node *owner = ids_find(&disk->store->ids, backing->owner_id);
    const bool has_key = !backing->is_discarded && node_links(owner);

    disk->lost_values += !backing->is_lost && !backing->is_discarded;
    backing->is_lost = true;
    backing_condemn(backing);
    if (has_key)
        node_remove_or_free(disk->store, owner, LOST);
}

bool is_damage(int error)
{
    switch (-error) {
    case ENOENT:
    case EACCES:
    case EPERM:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case EIO:
    case EBADMSG:
    case EUCLEAN:
    case EFBIG:
    case ESTALE:
        return true;
    default:
        return false;
    }
}

/* Failing to make a file is the directory's fault, and loses nothing, unless its name is taken. */
static bool has_met_damage(const struct disk_job *job)
{
    if (!job->exists)
        return job->edit_error == -EEXIST;
    return is_damage(job->edit_error) || (job->read && is_damage(job->read->error));
}

static void spend_edits(struct disk_job *job, size_t count)
{
    for (; count > 0 && job->backing->edits; count--) {
        struct edit *edit = backing_take_edit(job->backing);
        LL_PREPEND(job->spent, edit);
    }
}

static void finish_read(struct disk_job *job)
{
    struct backing *backing = job->backing;
    struct disk_read *read = job->read;

    DL_DELETE(backing->reads, read);
    if (backing->is_lost)
        read->error = -EIO;
    if (!read->asker)
        backing->open_error = (uint8_t)-read->error;
    /* The value may have been shortened meanwhile. */
    read->range.end = MAX(read->range.start, MIN(read->range.end, backing->size));
    if (!read->error)
        backing_overlay(backing, read->range, read->buffer);
}

static void note_attempt(struct disk *disk, int error)
{
    disk->stall_error = error;
    disk->stalled_ns = disk->store->now.boot_ns;
    disk->is_exhausted = error && !(is_full_disk(error) && limits_relieve(disk));
}

static void finish_work(struct disk *disk, struct disk_job *job)
{
    struct backing *backing = job->backing;

    backing->exists = job->exists;
    backing->stored_size = job->stored_size;
    if (job->descriptor >= 0 && descriptor_of(backing) < 0)
        descriptor_keep(backing, job->descriptor);
    spend_edits(job, job->done_count);

    if (has_met_damage(job)) {
        if (backing->edits && !backing->is_discarded)
            disk->loss_error = -EIO;
        job_lose_value(disk, backing);
    } else if (job->edit_count > 0) {
        note_attempt(disk, job->edit_error);
    }
    if (job->read)
        finish_read(job);
    if (backing->is_discarded && is_stalled(disk))
        backing_condemn(backing);
}

/* Edits that a commit waits for go only now, so that it never names a file that lacks them. */
static void finish_removal(struct disk *disk, struct disk_job *job)
{
    /* The file stays, as a stray for the next mount to sweep, so no commit may name it. */
    if (job->edit_error && job->backing->edits)
        disk->loss_error = -EIO;
    spend_edits(job, SIZE_MAX);
    job->backing->is_removed = true;
    disk->is_exhausted = false;
}

int disk_finish_job(struct store *store, struct disk_job *job)
{
    struct backing *backing = job->backing;

    /* The backing is still in its job here, which keeps it even if its value is evicted. */
    if (job->removes)
        finish_removal(store->disk, job);
    else
        finish_work(store->disk, job);

    backing->is_in_job = false;
    if (backing->is_discarded && backing->is_removed)
        backing_free(backing);
    else
        backing_requeue(backing);
    return job->removes ? job->edit_error : 0;
}

void disk_end_job(struct disk_job *job, disk_answer *answer)
{
    struct disk_read *read = job->read;

    if (read && read->asker)
        answer(read->asker, read->buffer,
               read->error ? read->error : (ssize_t)(read->range.end - read->range.start));
    if (read)
        free_wiped(read->buffer);
    free(read);
    for (struct edit *edit = job->spent, *next; edit; edit = next) {
        next = edit->next;
        edit_free(edit);
    }
}

int job_lasting_error(struct disk *disk)
{
    if (!is_stalled(disk) || !disk->is_exhausted || disk->backings.discarded_bytes > 0)
        return 0;
    disk->is_exhausted = disk->store->now.boot_ns - disk->stalled_ns < STALL_NEWS;
    return disk->is_exhausted ? disk->stall_error : 0;
}

int disk_admit(struct store *store, const struct node *node, uint64_t end)
{
    struct disk *disk = store->disk;
    struct backing *backing = value_backing(&node->value);

    if (end > disk->largest_size)
        return -EFBIG;
    if (backing && backing->is_lost)
        return -EIO;
    if (backing && backing->cut && end > backing->size) {
        disk->awaits_commit = !may_cut(backing);
        if (disk->awaits_commit)
            return disk_await(disk);
        backing_apply_cut(backing);
    }

    const int error = job_lasting_error(disk);
    if (error)
        return error;
    if (is_stalled(disk) || disk->backings.edit_bytes >= MOST_EDIT_BYTES ||
        disk->backings.discarded_bytes > 2 * discard_allowance(disk))
        return disk_await(disk);
    return 0;
}

static void spare_kept(struct store *store, enum queue_kind kind, disk_keeper *keeps)
{
    struct backing *backing;
    struct backing *next;

    DL_FOREACH_SAFE (store->disk->backings.queues[kind].first, backing, next) {
        /* A file with a cut still has a tail that was removed, which must not stay on the disk. */
        if (backing->cut || !keeps(store, backing->file_id))
            continue;
        if (descriptor_of(backing) >= 0)
            close(descriptor_take(backing));
        backing_free(backing);
    }
}

/* Values that were still open, but unfinished or unlinked, will never be anybody's again. */
static void condemn_unsaved(const struct store *store)
{
    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        struct backing *backing = node ? backing_of(node) : NULL;

        if (backing && (!backing->is_named || !node_links(node)))
            backing_condemn(backing);
    }
}

void disk_end_reprieves(struct store *store, disk_keeper *keeps)
{
    condemn_unsaved(store);
    spare_kept(store, QUEUE_COMMIT, keeps);
    spare_kept(store, QUEUE_REFILLS, keeps);
    store->disk->is_tight = true;
}

void disk_begin_turn(struct disk *disk)
{
    disk->is_awaited = disk->awaits_commit = false;
}

bool disk_is_awaited(const struct store *store)
{
    return store->disk && store->disk->is_awaited;
}

bool disk_awaits_commit(const struct store *store)
{
    return store->disk->awaits_commit;
}
