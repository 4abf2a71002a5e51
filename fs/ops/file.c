/*
 * Operations on open files.
 *
 * FLUSH and the locks have no handlers on purpose: the kernel then stops sending the first, and
 * keeps locks itself. A shell closes a duplicate of `> key` before it writes, so only RELEASE can
 * end a fill anyway.
 */
#include <unistd.h>

#include "fs/control/control.h"
#include "fs/control/users.h"
#include "fs/fs.h"
#include "fs/ops/ops.h"
#include "fs/reply.h"

/* Returns false if it has replied with an error. */
static bool open_node(fuse_req_t request, struct node *node, struct fuse_file_info *file, int flags,
                      bool goes_aside)
{
    const uint64_t id = node_id(node);

    if (fs_of(request)->options.no_atime)
        flags |= O_NOATIME;
    const int error = fills_open(request, node, flags, goes_aside, file);
    if (!error && !(flags & O_CREAT))
        privileges_drop(request, node);
    if (error != -EAGAIN)
        retry_end(request, id);
    if (error)
        reply_error(request, error);
    return !error;
}

/* Whether the caller has been told ESTALE. The open remembers, as it may outwait that record. */
static bool is_retry(fuse_req_t request)
{
    struct request_state *state = request_state(fs_of(request));

    state->progress |= retry_is_under_way(request);
    return state->progress != 0;
}

/* Whether a retry has waited until nothing held its key any longer, and the key has gone since. */
static bool has_outwaited_key(fuse_req_t request, fuse_ino_t id)
{
    struct store *store = fs_of(request)->store;

    if (!is_retry(request) || retry_is_under_way(request))
        return false;
    const struct node *node = store_find(store, id);
    return !node || store_is_dead(store, node);
}

/* Returns false, having replied or let the request wait, unless the value's bytes are all there. */
static bool check_value(fuse_req_t request, struct node *node, int flags)
{
    const int error = flags & O_TRUNC ? 0 : disk_check_or_free(fs_of(request)->store, node);

    if (error == -ENOENT && !is_retry(request))
        retry_demand(request, NULL); /* The kernel looks again, and O_CREAT then makes a new key. */
    else if (error)
        reply_error(request, error);
    return !error;
}

static void op_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    /* The kernel would pass a second ESTALE on to the caller. Only readers wait for so long. */
    if ((file->flags & O_ACCMODE) == O_RDONLY && has_outwaited_key(request, id)) {
        fuse_reply_err(request, ENOENT);
        return;
    }
    struct node *node = resolve_for_open(request, id);
    if (!node)
        return;
    if (node_fixture(node)) {
        control_open(request, node, file);
        return;
    }
    if (!check_value(request, node, file->flags))
        return;
    const enum admission admission = fills_admit(request, node, file->flags, is_retry(request));
    if (admission == NOT_ADMITTED ||
        !open_node(request, node, file, file->flags & ~O_CREAT, admission == ADMITTED_ASIDE))
        return;
    if (node_is(node, NODE_UNREAD) && node_opens(node) == 1 &&
        (file->flags & O_ACCMODE) == O_RDONLY)
        page_cache_push(fs_of(request), node);
    reply_opened(request, file);
}

static void op_create(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    struct node_spec spec = {
        .mode = mode, .uid = caller->uid, .gid = caller->gid, .opens_at_once = true};
    struct node *parent = resolve(request, parent_id);
    if (!parent)
        return;

    if (node_fixture(parent))
        spec.destination = users_destination(request, name);

    struct node *node;
    enum admission admission = ADMITTED;
    int flags = file->flags | O_CREAT;
    int error = users_reserve(request, name) ? -EPERM : fills_reserve(fs);

    if (!error)
        error = store_create(fs->store, parent, name, &spec, &node);

    /*
     * The key has come back since this caller's LOOKUP missed it. The kernel checks no permissions
     * after a CREATE, so only the key's owner may open it here; any other must look it up again.
     */
    if (error == -EEXIST && !(flags & O_EXCL)) {
        error = store_lookup(fs->store, parent, name, &node, &(bool){false});
        if (error || !S_ISREG(node_mode(node)) || node_uid(node) != caller->uid) {
            retry_demand(request, NULL);
            return;
        }
        flags &= ~O_CREAT;

        /*
         * Whoever revived it may still be writing, so a writer takes its turn. A reader does not:
         * the directory is locked during a CREATE, and its wait could be long.
         */
        if (flags & O_TRUNC)
            admission = fills_admit(request, node, flags, is_retry(request));
        if (admission == NOT_ADMITTED)
            return;
    }
    if (error) {
        reply_error(request, error);
        return;
    }

    if (!open_node(request, node, file, flags, admission == ADMITTED_ASIDE))
        return;
    struct fuse_entry_param entry = lease_entry(fs, node);
    if (!(flags & O_CREAT))
        entry.attr_timeout = 0; /* Its other writer may overtake this reply. */
    reply_made(request, node, &entry, file);
}

static void op_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = resolve(request, id);
    if (!node)
        return;
    if (node_fixture(node))
        control_release(request, node, file);
    else
        fills_release(request, file);
}

static void op_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const struct node *node = resolve(request, id);
    if (!node)
        return;
    if (node_fixture(node)) {
        control_read(request, node, size, offset, file);
        return;
    }

    if (size > STORE_LARGEST_READ)
        fuse_reply_err(request, EIO); /* A short reply would pass for the end of the file. */
    else
        reply_contents(request, node, (uint64_t)offset, size);
}

static void op_write(fuse_req_t request, fuse_ino_t id, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    struct node *node = resolve(request, id);
    if (!node)
        return;
    if (node_fixture(node)) {
        control_write(request, node, data, size, offset);
        return;
    }

    privileges_drop(request, node);
    struct fs *fs = fs_of(request);
    /* The kernel follows a synchronous write with FSYNC only if it went through the page cache. */
    const bool syncs = database_of(fs) && file->flags & O_DSYNC;

    if (syncs)
        fills_surface(fs, file);
    const ssize_t written = fills_write(fs, file, data, size, offset);
    if (written < 0)
        reply_error(request, (int)written);
    else
        reply_written(request, (size_t)written, syncs ? writer_ask(fs, node) : 0);
}

static void op_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *file)
{
    (void)only_data;
    struct fs *fs = fs_of(request);
    const struct node *node = resolve(request, id);

    if (!node)
        return;
    const bool has_value = S_ISREG(node_mode(node)) && !node_fixture(node);
    if (has_value && database_of(fs))
        fills_surface(fs, file);

    /* A value that is cut off goes when it is closed, and close has no way to say so. */
    if (has_value && node_is(fills_target(file), NODE_LOST))
        fuse_reply_err(request, EIO);
    else if (has_value && node_is(fills_target(file), NODE_CUT_OFF))
        fuse_reply_err(request, ENOSPC);
    else if (database_of(fs))
        reply_saved(request, writer_ask(fs, node));
    else /* After ENOSYS the kernel reports success for every directory, and never asks again. */
        fuse_reply_err(request, S_ISDIR(node_mode(node)) ? ENOSYS : 0);
}

static void op_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t length,
                         struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = resolve(request, id);

    if (!node)
        return;
    if (node_fixture(node)) {
        fuse_reply_err(request, EPERM);
        return;
    }
    privileges_drop(request, node);
    reply_status(request, store_allocate(fs->store, fills_target(file), fills_mode(file), mode,
                                         offset, length, &request_state(fs)->progress));
}

/* The kernel asks only for SEEK_DATA and SEEK_HOLE. */
static void op_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
                     struct fuse_file_info *file)
{
    const struct node *node = resolve(request, id);
    if (!node)
        return;

    const off_t size = (off_t)node_size(node);
    const bool hole = whence == SEEK_HOLE;
    off_t found = (off_t)store_seek(node, (uint64_t)offset, hole);

    /*
     * A mapping may have filled a hole without our knowing yet, so then we admit to none. Another
     * handle may have one, and this handle may if the kernel has read a hole in order to map it.
     */
    if (node_opens(node) > 1 ||
        (node_is(node, NODE_SHOWED_HOLES) && fills_mode(file) & HANDLE_WRITES))
        found = hole ? size : offset;
    if (offset < 0 || offset >= size || (!hole && found == size))
        fuse_reply_err(request, ENXIO);
    else
        fuse_reply_lseek(request, found);
}

void add_file_operations(struct fuse_lowlevel_ops *operations)
{
    operations->open = op_open;
    operations->create = op_create;
    operations->release = op_release;
    operations->read = op_read;
    operations->write = op_write;
    operations->fsync = operations->fsyncdir = op_fsync;
    operations->fallocate = op_fallocate;
    operations->lseek = op_lseek;
}
