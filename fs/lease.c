/*
 * What the kernel may cache, and for how long.
 *
 * A cached name can be withdrawn only by notifications that wait for a directory lock, which a
 * client may hold while it waits for us. So names are never withdrawn: every lease ends before its
 * key can die, and a request that brings a deadline closer is answered only once the leases have
 * run out. The notifications that are sent here cannot wait for us.
 */
#include <linux/fuse.h>
#include <unistd.h>

#include "fs/fs.h"

#define LONGEST_LEASE (250 * MILLISECOND)

/* The kernel starts a lease when the caller next runs, and rounds it up to its tick. */
#define DEADLINE_MARGIN (100 * MILLISECOND)
#define EXPECTED_DELAY  (50 * MILLISECOND)

/* How long leasing stops after a request has had to wait for leases to run out. */
#define PAUSE_LENGTH SECOND

/* Dropping the cached pages of a larger value than this is too slow to do under the lock. */
#define MOST_QUICK_BYTES (256 * 1024)

#define MOST_PUSHED_BYTES 65536

struct large_notice {
    struct large_notice *next;
    uint64_t id;
};

/* FUSE_NOTIFY_PRUNE, from Linux 6.18, which older headers and libfuse lack. */
#define NOTIFY_PRUNE 9

static double in_seconds(int64_t duration_ns)
{
    return (double)duration_ns / (double)SECOND;
}

static bool may_lease_name(const struct fs *fs, const struct node *node)
{
    if (node_fixture(node))
        return !control_is_personal(node) || !fs->options.allow_other;

    if (fs->now.boot_ns < fs->lease_pauses[S_ISDIR(node_mode(node))].end_ns)
        return false;

    /* A TTL is mostly set just after a file is made, and with no lease out it need not wait. */
    return S_ISDIR(node_mode(node)) ||
           (!store_is_newborn(fs->store, node) && !node_holds(node) && !node_is(node, NODE_STAGED));
}

static double lease_for_attributes(const struct fs *fs, const struct node *node)
{
    if (node_is(node, NODE_DIED) || control_has_text(node))
        return 0;
    const int64_t left_ns = store_deadline(fs->store, node) - fs->now.boot_ns;
    return in_seconds(MIN(MAX(left_ns - DEADLINE_MARGIN, 0), LONGEST_LEASE));
}

double lease_for_miss(void)
{
    return in_seconds(LONGEST_LEASE);
}

struct fuse_entry_param lease_entry(const struct fs *fs, const struct node *node)
{
    struct fuse_entry_param entry = {
        .ino = node_id(node),
        .attr_timeout = lease_for_attributes(fs, node),
    };

    store_stat(node, &entry.attr);
    if (control_has_text(node))
        control_stat(&entry.attr);
    if (may_lease_name(fs, node))
        entry.entry_timeout = node_fixture(node) ? in_seconds(LONGEST_LEASE) : entry.attr_timeout;
    return entry;
}

/* A failure means that the kernel has dropped the inode already, or the mount is going. */
static void invalidate(const struct fs *fs, uint64_t id, bool with_pages)
{
    (void)fuse_lowlevel_notify_inval_inode(fs->session, id, with_pages ? 0 : -1, 0);
}

void lease_revoke_attributes(const struct fs *fs, const struct node *node)
{
    invalidate(fs, node_id(node), false);
}

/*
 * A write-only handle gains nothing from the page cache, and saves a copy and a round trip without
 * it. But a cached reader beside it could see a page as it was before a write. So it bypasses the
 * cache only if it is alone, and then so do all that join it.
 */
bool lease_bypasses_cache(const struct fs *fs, const struct node *node)
{
    return fs->kernel_maps_direct_io && node_is(node, NODE_BEGAN_WRITE_ONLY);
}

void lease_note_close(const struct fs *fs, const struct node *node)
{
    /* splice and mmap use the cache even so, and before Linux 6.19 a write can overtake them. */
    const bool may_be_behind = node_is(node, NODE_JOINED) && lease_bypasses_cache(fs, node);
    /* The kernel keeps a mapping's page even if we had no room to fill the hole with it. */
    const bool may_be_ahead = fs->has_lost_mapped_write && node_is(node, NODE_SHOWED_HOLES);

    if (node_opens(node) == 1 && (may_be_behind || may_be_ahead))
        invalidate(fs, node_id(node), true);
}

struct push {
    struct fuse_session *session;
    uint64_t id;
};

static void push_parts(void *context, const struct iovec *parts, int count)
{
    const struct push *push = context;
    if (count != 1)
        return;

    struct fuse_bufvec contents = FUSE_BUFVEC_INIT(parts->iov_len);
    contents.buf[0].mem = parts->iov_base;
    /* After a failure the kernel simply asks. */
    (void)fuse_lowlevel_notify_store(push->session, push->id, 0, &contents, 0);
}

void lease_push_contents(const struct fs *fs, const struct node *node)
{
    struct push push = {fs->session, node_id(node)};

    if (node_size(node) <= MOST_PUSHED_BYTES)
        store_read(node, 0, MOST_PUSHED_BYTES, push_parts, &push);
}

/* Returns false if the kernel does not know how. It then drops inodes under memory pressure. */
static bool prune(const struct fs *fs, struct notices *notices)
{
    struct {
        struct fuse_out_header header;
        uint32_t count;
        uint32_t unused[3];
    } message = {.header.error = NOTIFY_PRUNE, .count = notices->count};
    const struct iovec parts[] = {
        {&message, sizeof message},
        {notices->ids, notices->count * sizeof notices->ids[0]},
    };

    message.header.len = (uint32_t)(parts[0].iov_len + parts[1].iov_len);
    return writev(fuse_session_fd(fs->session), parts, COUNT_OF(parts)) >= 0;
}

void lease_begin(struct fs *fs)
{
    fs->kernel_prunes = prune(fs, &fs->notices);
}

void lease_send_notices(const struct fs *fs, struct notices *notices)
{
    for (uint32_t i = 0; i < notices->count; i++) {
        if (notices->invalidates[i])
            invalidate(fs, notices->ids[i], true);
    }
    if (notices->count > 0 && fs->kernel_prunes)
        (void)prune(fs, notices);
    notices->count = 0;
}

/*
 * Returns when the last lease on the name of a file, or of a directory, was given. Short deadlines
 * come in runs, as when setfattr is given many files, and each would wait for the lease that its
 * own lookup took. So this also stops leasing for a while, and only the first of a run has to wait.
 */
static int64_t pause_leasing(struct fs *fs, bool of_directories)
{
    struct lease_pause *pause = &fs->lease_pauses[of_directories];

    if (fs->now.boot_ns >= pause->end_ns)
        pause->start_ns = fs->now.boot_ns;
    pause->end_ns = fs->now.boot_ns + PAUSE_LENGTH;
    return pause->start_ns;
}

static void on_deadline_advanced(void *context, const struct node *node, int64_t previous_ns,
                                 int64_t deadline_ns)
{
    struct fs *fs = context;

    /* No lease is recorded: assume the longest that could just have been given. */
    const int64_t latest_end_ns =
        MIN(fs->now.boot_ns + LONGEST_LEASE, previous_ns - DEADLINE_MARGIN) + EXPECTED_DELAY;
    if (deadline_ns >= latest_end_ns)
        return;
    lease_revoke_attributes(fs, node);
    if (!node_is(node, NODE_LEASED))
        return;

    /* Those who are inside a directory have leases on its files, which all go with it. */
    const int64_t files_ns = pause_leasing(fs, false);
    const int64_t last_given_ns =
        S_ISDIR(node_mode(node)) ? MAX(files_ns, pause_leasing(fs, true)) : files_ns;
    const int64_t end_ns = MIN(latest_end_ns, last_given_ns + LONGEST_LEASE + EXPECTED_DELAY);
    if (deadline_ns < end_ns)
        fs->reply_after_ns = MAX(fs->reply_after_ns, end_ns);
}

static void add_notice(struct fs *fs, uint64_t id, bool invalidates)
{
    struct notices *notices = &fs->notices;

    notices->ids[notices->count] = id;
    notices->invalidates[notices->count] = invalidates;
    if (++notices->count == NOTICE_BATCH)
        lease_send_notices(fs, notices);
}

static void on_died(void *context, const struct node *node)
{
    /* Not the pages: a reader may have one locked while it waits for us. */
    lease_revoke_attributes(context, node);
    if (!node_is(node, NODE_DIED))
        add_notice(context, node_id(node), false); /* It stays until the kernel forgets it. */
}

/* Leaves the node's pages to the reaper. Returns false if memory ran out. */
static bool add_large_notice(struct fs *fs, const struct node *node)
{
    struct large_notice *notice = malloc(sizeof *notice);
    if (!notice)
        return false;
    notice->id = node_id(node);
    LL_PREPEND(fs->large_notices, notice);
    lease_revoke_attributes(fs, node);
    return true;
}

bool lease_take_large_notice(struct fs *fs)
{
    struct large_notice *notice = fs->large_notices;
    if (!notice)
        return false;
    add_notice(fs, notice->id, true);
    fs->large_notices = notice->next;
    free(notice);
    return true;
}

static void on_freed(void *context, const struct node *node)
{
    struct fs *fs = context;

    if (S_ISREG(node_mode(node)) && node_size(node) > MOST_QUICK_BYTES &&
        add_large_notice(fs, node))
        return;

    /* With no lease every path asks us anyway, and pruning will take the pages. */
    const bool invalidates = node_is(node, NODE_LEASED) || !fs->kernel_prunes;

    /* What a request evicts must be gone before its reply. */
    if (invalidates && !fs->reaper.is_working)
        invalidate(fs, node_id(node), true);
    add_notice(fs, node_id(node), invalidates && fs->reaper.is_working);
}

struct store_observer lease_observer(struct fs *fs)
{
    return (struct store_observer){fs, events_publish, on_deadline_advanced, on_died, on_freed};
}
