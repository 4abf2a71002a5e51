#include "fs/kernel/page_cache.h"

#include "fs/fs.h"

#define MOST_PUSHED_BYTES 65536

void page_cache_allow_bypass(struct fs *fs)
{
    fs->page_cache.can_map_direct_io = true;
}

void page_cache_note_lost_write(struct fs *fs)
{
    fs->page_cache.has_lost_mapped_write = true;
}

/*
 * A write-only handle gains nothing from the page cache, and saves a copy and a round trip without
 * it. But a cached reader beside it could see a page as it was before a write. So it bypasses the
 * cache only if it is alone, and then so do all that join it.
 */
bool page_cache_is_bypassed(const struct fs *fs, const struct node *node)
{
    return fs->page_cache.can_map_direct_io && node_is(node, NODE_BEGAN_WRITE_ONLY);
}

void page_cache_note_close(const struct fs *fs, const struct node *node)
{
    /*
     * splice and mmap use the cache even through a direct_io handle, and before Linux 6.19 a direct
     * write can leave their pages stale.
     */
    const bool may_be_behind = node_is(node, NODE_JOINED) && page_cache_is_bypassed(fs, node);
    /* The kernel keeps a mapping's page even if we had no room to fill the hole with it. */
    const bool may_be_ahead =
        fs->page_cache.has_lost_mapped_write && node_is(node, NODE_SHOWED_HOLES);

    if (node_opens(node) == 1 && (may_be_behind || may_be_ahead))
        notify_invalidate_pages(fs, node);
}

struct push {
    struct fuse_session *session;
    uint64_t id;
    uint64_t offset;
};

static void push_parts(void *context, const struct iovec *parts, int count)
{
    const struct push *push = context;
    if (count != 1)
        return;

    struct fuse_bufvec contents = FUSE_BUFVEC_INIT(parts->iov_len);
    contents.buf[0].mem = parts->iov_base;
    /* After a failure the kernel simply asks. */
    (void)fuse_lowlevel_notify_store(push->session, push->id, (off_t)push->offset, &contents, 0);
}

void page_cache_push(const struct fs *fs, const struct node *node)
{
    struct push push = {fs->session, node_id(node), 0};

    if (node_size(node) <= MOST_PUSHED_BYTES)
        (void)store_read(node, 0, MOST_PUSHED_BYTES, push_parts, &push);
}

bool page_cache_push_size(const struct fs *fs, const struct node *node)
{
    struct push push = {fs->session, node_id(node), node_size(node) - 1};

    return node_size(node) == 0 || store_read(node, push.offset, 1, push_parts, &push) == 0;
}
