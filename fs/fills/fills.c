/* Keeping the records of handles, from their open to their release. */
#include "fs/fills/fills.h"

#include <utlist.h>

#include "fs/fills/aside.h"
#include "fs/fills/handle.h"
#include "fs/fills/inspector.h"
#include "fs/fills/watch.h"

static struct handle *handle_of(const struct fuse_file_info *file)
{
    return (struct handle *)(uintptr_t)file->fh;
}

static size_t bucket_of(const struct node *node)
{
    return node_id(node) % FILE_BUCKETS;
}

struct open_file *open_file_find(const struct fs *fs, const struct node *node)
{
    struct open_file *file = NULL;

    if (node_opens(node) > 0)
        LL_SEARCH_SCALAR(fs->fills.files[bucket_of(node)], file, node, node);
    return file;
}

void open_file_wait(fuse_req_t request, struct open_file *file, int64_t until_ns, bool as_writer)
{
    const struct fs *fs = fs_of(request);

    if (as_writer && fs->now.boot_ns >= file->writer_until_ns) {
        file->writer_arrived_ns = request_state(fs)->arrived_ns;
        file->writer_until_ns = until_ns;
    }
    file->has_waiters = true;
    request_wait(request, (uintptr_t)file, until_ns);
}

void open_file_wake(struct fs *fs, struct open_file *file)
{
    if (file->has_waiters)
        requests_wake(fs, (uintptr_t)file);
    file->has_waiters = false;
    file->writer_until_ns = 0;
}

int64_t open_file_read_until(const struct fs *fs, const struct open_file *file, pid_t thread)
{
    const struct handle *reader = file->readers ? file->readers->prev : NULL;

    /* From the newest back, so that old handles, of which there may be many, are never seen. */
    while (reader && handle_brief_end(fs, reader) > fs->now.boot_ns) {
        if (thread == 0 || reader->thread != thread)
            return handle_brief_end(fs, reader);
        reader = reader == file->readers ? NULL : reader->prev;
    }
    return 0;
}

int fills_reserve(struct fs *fs)
{
    struct fills *fills = &fs->fills;

    if (!fills->spare_file)
        fills->spare_file = malloc(sizeof *fills->spare_file);
    if (!fills->spare_handle)
        fills->spare_handle = malloc(sizeof *fills->spare_handle);
    return fills->spare_file && fills->spare_handle ? 0 : -ENOMEM;
}

static struct open_file *add_file(struct fs *fs, struct node *node)
{
    struct open_file *file = fs->fills.spare_file;

    fs->fills.spare_file = NULL;
    *file = (struct open_file){.node = node};
    LL_PREPEND(fs->fills.files[bucket_of(node)], file);
    return file;
}

static struct handle *add_handle(fuse_req_t request, struct open_file *file, store_handle mode,
                                 int flags)
{
    struct fs *fs = fs_of(request);
    struct handle *handle = fs->fills.spare_handle;
    const bool is_write_only = (flags & O_ACCMODE) == O_WRONLY;

    fs->fills.spare_handle = NULL;
    *handle = (struct handle){
        .file = file,
        .mode = mode,
        .thread = fuse_req_ctx(request)->pid,
        .opened_ns = fs->now.boot_ns,
        .list = is_write_only ? &file->others : &file->readers,
        .is_write_only = is_write_only,
        .own_inquiry = {.handle = handle},
    };
    if (mode & HANDLE_FILLS) {
        handle->list = &file->fills;
        watch_begin(fs, handle);
    }
    DL_APPEND(*handle->list, handle);
    return handle;
}

int fills_open(fuse_req_t request, struct node *node, int flags, bool goes_aside,
               struct fuse_file_info *info)
{
    struct fs *fs = fs_of(request);
    struct open_file *file = open_file_find(fs, node);
    struct node *aside = NULL;
    store_handle mode = 0;
    int error = fills_reserve(fs);

    if (!error)
        error = goes_aside ? store_open_aside(fs->store, node, &mode, &aside)
                           : store_open(fs->store, node, flags, &mode);
    if (error)
        return error;
    if (!file)
        file = add_file(fs, node);
    file->has_had_aside |= goes_aside;

    info->keep_cache = true; /* The kernel sees every write. */
    info->direct_io |= page_cache_is_bypassed(fs, node);
    if (file->has_had_aside)
        aside_distrust_cache(fs, file, goes_aside, info);

    struct handle *handle = add_handle(request, file, mode, flags);
    handle->aside = aside;
    handle->is_direct = info->direct_io;
    info->fh = (uintptr_t)handle;
    return 0;
}

/* Returns whether that was the file's last, in which case its record is freed too. */
static bool handle_free(struct fs *fs, struct handle *handle)
{
    struct fills *fills = &fs->fills;
    struct open_file *file = handle->file;

    if (handle->mode & HANDLE_FILLS) {
        watch_end(fs, handle);
        inspector_drop(fs, handle);
    }
    DL_DELETE(*handle->list, handle);
    free(fills->spare_handle);
    fills->spare_handle = handle;

    if (file->fills || file->readers || file->others)
        return false;
    LL_DELETE(fills->files[bucket_of(file->node)], file);
    free(fills->spare_file);
    fills->spare_file = file;
    return true;
}

void fills_release(fuse_req_t request, const struct fuse_file_info *info)
{
    struct fs *fs = fs_of(request); /* The reply frees the request. */
    struct handle *handle = handle_of(info);
    struct open_file *file = handle->file;
    struct node *node = file->node;
    const store_handle mode = handle->mode;
    const bool has_had_aside = file->has_had_aside;

    handle->closed_ns = request_state(fs)->arrived_ns;
    if (aside_delay_close(request, handle))
        return;
    /* Reply first: until then the kernel keeps the inode, and could not be made to drop it. */
    fuse_reply_err(request, 0);

    if (mode & HANDLE_FILLS)
        store_note_fill_time(fs->store, node, handle->closed_ns - handle->opened_ns);
    if (handle->aside) {
        aside_close(fs, handle);
    } else if (handle->has_failed && mode & HANDLE_STREAMS) {
        fs->fills.failed_id = node_id(node);
        fs->fills.failed_ns = fs->now.boot_ns;
    }
    open_file_wake(fs, file);
    if (handle_free(fs, handle) && has_had_aside)
        notify_invalidate_pages(fs, node);
    page_cache_note_close(fs, node);
    store_close(fs->store, node, mode);
}

store_handle fills_mode(const struct fuse_file_info *info)
{
    return handle_of(info)->mode;
}

struct node *fills_target(const struct fuse_file_info *info)
{
    const struct handle *handle = handle_of(info);
    return handle->aside ? handle->aside : handle->file->node;
}

ssize_t fills_write(struct fs *fs, const struct fuse_file_info *info, const char *data,
                    size_t length, off_t offset)
{
    struct handle *handle = handle_of(info);
    const store_handle mode = handle->mode | (info->writepage ? HANDLE_WRITES_BACK : 0);

    watch_note_write(fs, handle->file);
    const ssize_t written = store_write(fs->store, fills_target(info), mode, data, length, offset);
    handle->has_failed = written != (ssize_t)length;
    if (info->writepage && handle->has_failed && written != -EAGAIN)
        page_cache_note_lost_write(fs);
    return written;
}

void fills_surface(struct fs *fs, const struct fuse_file_info *info)
{
    if (handle_of(info)->aside)
        aside_surface(fs, handle_of(info));
}

bool fills_is_filling(const struct fs *fs, const struct node *node)
{
    const struct open_file *file = open_file_find(fs, node);

    for (const struct handle *fill = file ? file->fills : NULL; fill; fill = fill->next) {
        if (fill->mode & HANDLE_STREAMS && !fill->opener.has_ended)
            return true;
    }
    return false;
}

struct fill_census fills_census(const struct fs *fs, const struct node *node)
{
    const struct open_file *file = open_file_find(fs, node);
    struct fill_census census = {0};

    for (const struct handle *fill = file ? file->fills : NULL; fill; fill = fill->next)
        ++*(fill->aside ? &census.aside : &census.in_place);
    return census;
}

bool fills_has_failed(const struct fuse_file_info *info)
{
    return handle_of(info)->has_failed;
}

void fills_wake_all(struct fs *fs)
{
    for (size_t i = 0; i < FILE_BUCKETS; i++) {
        for (struct open_file *file = fs->fills.files[i]; file; file = file->next)
            open_file_wake(fs, file);
    }
}

int fills_begin(struct fs *fs)
{
    return inspector_start(fs);
}

/* An unmount can overtake a RELEASE. The store frees the nodes, so only the records go here. */
static void forsake(struct fs *fs, struct open_file *file)
{
    struct handle *const lists[] = {file->fills, file->readers, file->others};
    struct handle *handle;
    struct handle *next;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it supposes a handle to be in two lists. */
        DL_FOREACH_SAFE (lists[i], handle, next) {
            if (handle->aside)
                aside_close(fs, handle);
            if (handle_free(fs, handle))
                return;
        }
    }
}

void fills_end(struct fs *fs)
{
    for (size_t i = 0; i < FILE_BUCKETS; i++) {
        while (fs->fills.files[i])
            forsake(fs, fs->fills.files[i]);
    }
    inspector_stop(fs);
}

void fills_free(struct fs *fs)
{
    inspector_join(fs);
    free(fs->fills.spare_file);
    free(fs->fills.spare_handle);
}
