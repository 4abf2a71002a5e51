#include "fs/kernel/notify.h"

#include <linux/fuse.h>
#include <utlist.h>

#include "fs/fs.h"

/* Dropping the cached pages of a larger value than this is too slow to do under the lock. */
#define MOST_QUICK_BYTES (256 * 1024)

/*
 * The pages of a huge value are dropped in parts, so that the reaper's other jobs get their turns.
 * The parts of a sparse one must be larger, or they could number billions.
 */
#define PART_BYTES        (UINT64_C(4) << 20)
#define PART_MOST_DIVISOR 1024

/* FUSE_NOTIFY_PRUNE, from Linux 6.18, which older headers and libfuse lack. */
#define NOTIFY_PRUNE 9

struct large_notice {
    struct large_notice *next;
    uint64_t id;
    uint64_t left_bytes; /* whose pages have not been dropped yet */
};

/* A failure means that the kernel has dropped the inode already, or the mount is going. */
static void invalidate(const struct fs *fs, uint64_t id, bool with_pages)
{
    (void)fuse_lowlevel_notify_inval_inode(fs->session, id, with_pages ? 0 : -1, 0);
}

void notify_invalidate_attributes(const struct fs *fs, const struct node *node)
{
    invalidate(fs, node_id(node), false);
}

void notify_invalidate_pages(const struct fs *fs, const struct node *node)
{
    invalidate(fs, node_id(node), true);
}

/*
 * Asks the kernel to drop the inodes. Returns false if it is too old for that, in which case it
 * drops them only under memory pressure.
 */
static bool prune(const struct fs *fs, const struct notices *notices)
{
    struct {
        struct fuse_out_header header;
        uint32_t count;
        uint32_t unused[3];
    } message = {.header.error = NOTIFY_PRUNE, .count = notices->count};
    const struct iovec parts[] = {
        {&message, sizeof message},
        {(void *)notices->ids, notices->count * sizeof notices->ids[0]},
    };

    message.header.len = (uint32_t)(parts[0].iov_len + parts[1].iov_len);
    return writev(fuse_session_fd(fs->session), parts, COUNT_OF(parts)) >= 0;
}

void notify_begin(struct fs *fs)
{
    fs->notify.can_prune = prune(fs, &(struct notices){0});
}

void notify_end(struct fs *fs)
{
    while (notify_collect_large(fs))
        continue;
}

void notify_send(const struct fs *fs, const struct notices *notices)
{
    if (notices->part_length > 0)
        (void)fuse_lowlevel_notify_inval_inode(fs->session, notices->part_id, notices->part_offset,
                                               notices->part_length);
    for (uint32_t i = 0; i < notices->count; i++) {
        if (notices->invalidates[i])
            invalidate(fs, notices->ids[i], true);
    }
    if (notices->count > 0 && fs->notify.can_prune)
        (void)prune(fs, notices);
}

void notify_flush(struct fs *fs)
{
    notify_send(fs, &fs->notify.pending);
    fs->notify.pending.count = 0;
}

static void add_notice(struct fs *fs, uint64_t id, bool invalidates)
{
    struct notices *pending = &fs->notify.pending;

    pending->ids[pending->count] = id;
    pending->invalidates[pending->count] = invalidates;
    if (++pending->count == NOTICE_BATCH)
        notify_flush(fs);
}

void notify_died(struct fs *fs, const struct node *node)
{
    /* Its pages must stay for now: a reader may have one locked while it waits for us. */
    notify_invalidate_attributes(fs, node);

    /* A directory or a FIFO that expired is kept until the kernel forgets it, so ask for that. */
    if (!node_is(node, NODE_DIED))
        add_notice(fs, node_id(node), false);
}

/* Leaves the node's pages to the reaper. Returns false if memory ran out. */
static bool add_large_notice(struct fs *fs, const struct node *node)
{
    struct large_notice *notice = malloc(sizeof *notice);
    if (!notice)
        return false;
    notice->id = node_id(node);
    notice->left_bytes = node_size(node);
    LL_PREPEND(fs->notify.large, notice);
    notify_invalidate_attributes(fs, node);
    return true;
}

void notify_freed(struct fs *fs, const struct node *node)
{
    const struct notify *notify = &fs->notify;

    if (S_ISREG(node_mode(node)) && node_size(node) > MOST_QUICK_BYTES &&
        add_large_notice(fs, node))
        return;

    /* A name that was never leased is looked up at each use, so pruning alone is enough. */
    const bool invalidates = node_is(node, NODE_LEASED) || !notify->can_prune;

    /* What a request evicts must be gone before its reply. */
    if (invalidates && !notify->is_collecting)
        notify_invalidate_pages(fs, node);
    add_notice(fs, node_id(node), invalidates && notify->is_collecting);
}

void notify_begin_collecting(struct fs *fs)
{
    fs->notify.is_collecting = true;
}

bool notify_has_collected_enough(const struct fs *fs)
{
    return fs->notify.pending.count >= NOTICE_BATCH / 2 || fs->notify.pending.part_length > 0;
}

struct notices notify_end_collecting(struct fs *fs)
{
    const struct notices collected = fs->notify.pending;

    fs->notify.pending.count = 0;
    fs->notify.pending.part_length = 0;
    fs->notify.is_collecting = false;
    return collected;
}

bool notify_has_large(const struct fs *fs)
{
    return fs->notify.large != NULL;
}

bool notify_collect_large(struct fs *fs)
{
    struct large_notice *notice = fs->notify.large;
    if (!notice)
        return false;
    if (notice->left_bytes > PART_BYTES) {
        const uint64_t length = MAX(PART_BYTES, notice->left_bytes / PART_MOST_DIVISOR);
        struct notices *pending = &fs->notify.pending;

        notice->left_bytes -= length;
        pending->part_id = notice->id;
        pending->part_offset = (off_t)notice->left_bytes;
        pending->part_length = (off_t)length;
        return true;
    }
    add_notice(fs, notice->id, true);
    fs->notify.large = notice->next;
    free(notice);
    return true;
}
