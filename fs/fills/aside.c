#include "fs/fills/aside.h"

/* Whether somebody may have one of the file's pages locked, and be waiting for us. */
static bool may_lock_pages(const struct fs *fs, const struct open_file *file)
{
    const bool writes_directly = page_cache_is_bypassed(fs, file->node);

    /* One that is aside need not be direct: it may have begun in place, and been overtaken. */
    for (const struct handle *fill = file->fills; fill; fill = fill->next) {
        if (!fill->is_write_only || !(fill->is_direct || fill->closed_ns))
            return true;
    }
    return file->readers || (file->others && !writes_directly);
}

/*
 * The kernel takes the truncation and the writes of a handle aside for the file's own. Invalidating
 * its attributes corrects that for most readers, but sendfile never asks for the size again.
 */
static void correct_size(const struct fs *fs, struct open_file *file)
{
    if (may_lock_pages(fs, file) || !page_cache_push_size(fs, file->node))
        file->size_doubted_ns = fs->now.boot_ns;
    notify_invalidate_attributes(fs, file->node);
}

bool aside_delay_close(fuse_req_t request, struct handle *handle)
{
    if (!handle->aside || node_is(handle->aside, NODE_CUT_OFF))
        return false;
    const struct fs *fs = fs_of(request);

    /* Readers with O_NONBLOCK do not queue behind a close, and could put it off for ever. */
    const int64_t until_ns =
        MIN(open_file_read_until(fs, handle->file, 0), handle->closed_ns + BRIEF_WAIT);

    if (until_ns <= fs->now.boot_ns)
        return false;
    open_file_wait(request, handle->file, until_ns, false);
    return true;
}

/* The redirect that is writing to the file itself, if that is its only writer there; or null. */
static struct handle *sole_redirect_in_place(const struct fs *fs, const struct open_file *file)
{
    struct handle *found = NULL;

    for (struct handle *fill = file->fills; fill; fill = fill->next) {
        if (fill->aside || (fill->opener.has_ended && !fill->opener.redirects))
            continue;
        if (found || !fill->opener.redirects)
            return NULL;
        found = fill;
    }
    return found && fs->now.boot_ns < handle_long_end(fs, found) ? found : NULL;
}

/* Gives the handle's node aside to `heir`, with the value that the file had, or else frees it. */
static void swap(struct fs *fs, struct handle *handle, struct handle *heir)
{
    struct node *node = handle->file->node;

    store_swap_values(fs->store, node, handle->aside);
    if (heir)
        heir->aside = handle->aside;
    else
        store_close(fs->store, handle->aside, handle->mode);
    handle->aside = NULL;
    correct_size(fs, handle->file);
}

void aside_close(struct fs *fs, struct handle *handle)
{
    if (!node_is(handle->aside, NODE_CUT_OFF) && !handle->has_failed) {
        swap(fs, handle, sole_redirect_in_place(fs, handle->file));
        return;
    }
    store_close(fs->store, handle->aside, handle->mode);
    handle->aside = NULL;
    correct_size(fs, handle->file);
}

void aside_surface(struct fs *fs, struct handle *handle)
{
    swap(fs, handle, NULL);
    open_file_wake(fs, handle->file);
}

void aside_distrust_cache(const struct fs *fs, struct open_file *file, bool goes_aside,
                          struct fuse_file_info *info)
{
    correct_size(fs, file);
    info->keep_cache = false;
    info->direct_io |= goes_aside;

    /* Those who are still aside will go on disturbing the cache. */
    for (const struct handle *fill = file->fills; fill; fill = fill->next)
        info->direct_io |= fill->aside != NULL;
}
