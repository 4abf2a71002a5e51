/* Making, opening, writing and closing files on a share= mount, where only a draft may be written.
 */
#include "fs/reply.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

/* Makes the file for CREATE, or for MKNOD if `file` is null, and its draft. */
static void make_draft(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode,
                       struct fuse_file_info *file, const char *path)
{
    struct fs *fs = fs_of(request);
    const bool truncates = file && file->flags & O_TRUNC;
    const bool is_reserved = answer_of(request) == ANSWER_CHANGED;
    struct node *node = copy_find(fs, path);
    struct draft *draft = draft_new(fs, path);

    if (!draft) {
        fuse_reply_err(request, ENOMEM);
        return;
    }
    if (is_reserved) {
        draft->claim = change_take_claim(fs);
        if (node && !draft_find(fs, node))
            copy_discard(fs, node);
        store_begin_turn(fs->store, HOUR); /* The reservation cannot be kept for another turn. */
    }
    node = copy_find(fs, path);
    const uint64_t old_id = node ? node_id(node) : 0;
    const unsigned old_opens = node ? node_opens(node) : 0;

    if (file)
        fs->share->local.create(request, parent_id, name, mode, file);
    else
        fs->share->local.mknod(request, parent_id, name, mode, 0);
    node = copy_find(fs, path);
    if (node && (node_id(node) != old_id || (truncates && node_opens(node) > old_opens)))
        draft_begin_fill(fs, draft, node, truncates);
    else
        draft_free(fs, draft);
}

static void make(fuse_req_t request, struct node *parent, const char *name, mode_t mode,
                 struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const bool is_exclusive = !file || file->flags & O_EXCL;
    char path[PATH_MAX];

    if (!find_path(request, parent, name, path))
        return;
    if (answer_of(request) == ANSWER_CHANGED) {
        make_draft(request, node_id(parent), name, mode, file, path);
        return;
    }
    if (!fetch_directories(request, parent) || !changes_admit_fill(request))
        return;

    /* The key may have been fetched since the caller's LOOKUP missed it. */
    const struct node *node = store_peek(fs->store, parent, name);
    if (is_exclusive)
        change_send_claim(request, CLAIM_RESERVATION, path);
    else if (node && !(file->flags & O_TRUNC) && copy_is_hollow(fs, node))
        retry_demand(request, NULL);
    else if (!node || changes_admit_write(request, node))
        make_draft(request, node_id(parent), name, mode, file, path);
}

static void on_create(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);

    if (copy_name_is_shared(parent, name))
        make(request, parent, name, mode, file);
    else
        fs->share->local.create(request, parent_id, name, mode, file);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode,
                     dev_t device)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);

    if (!copy_name_is_shared(parent, name))
        fs->share->local.mknod(request, parent_id, name, mode, device);
    else if (S_ISREG(mode))
        make(request, parent, name, mode, NULL);
    else
        fuse_reply_err(request, EPERM);
}

/* The old value does not matter, and the server applies the rule for the deadline, so nothing is
 * fetched. */
static void open_to_fill(fuse_req_t request, struct node *node, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const uint64_t id = node_id(node);
    const unsigned old_opens = node_opens(node);
    char path[PATH_MAX];

    if (!fetch_directories(request, node_parent(node)) || !changes_admit_fill(request) ||
        !changes_admit_write(request, node) || !find_path(request, node, NULL, path))
        return;
    struct draft *draft = draft_new(fs, path);
    if (!draft) {
        fuse_reply_err(request, ENOMEM);
        return;
    }
    if (!copy_is_fresh(fs, node) && !draft_find(fs, node))
        copy_set_deadline(fs, node, NEVER);

    fs->share->local.open(request, id, file);
    node = store_find(fs->store, id);
    if (node && node_opens(node) > old_opens)
        draft_begin_fill(fs, draft, node, true);
    else
        draft_free(fs, draft);
}

/* Returns the errno for which an open that does not truncate is refused, or 0. */
static int check_open(const struct fs *fs, const struct node *node, int flags)
{
    const struct draft *draft = draft_find(fs, node);
    const int access = flags & O_ACCMODE;

    if (draft)
        return draft->error && access != O_WRONLY ? EIO : 0;

    /* Other opens for writing are let through, since `touch` and `flock` write nothing. */
    return flags & O_APPEND && access != O_RDONLY && node_size(node) > 0 ? EOPNOTSUPP : 0;
}

static void open_locally(fuse_req_t request, fuse_ino_t id, const struct node *node,
                         struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);

    if (node)
        copy_prepare_open(fs, node, file);
    fs->share->local.open(request, id, file);
}

static void open_to_read(fuse_req_t request, const struct node *node, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const bool reads = (file->flags & O_ACCMODE) != O_WRONLY;

    if (!fetch_node(request, node, reads))
        return;
    const int error = check_open(fs, node, file->flags);
    if (error)
        fuse_reply_err(request, error);
    else
        open_locally(request, node_id(node), node, file);
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);
    const bool is_shared = copy_is_shared(node);
    const bool truncates = file->flags & O_TRUNC;

    if (is_shared && truncates)
        open_to_fill(request, node, file);
    else if (is_shared && !store_is_dead(fs->store, node))
        open_to_read(request, node, file);
    else if (!node || !copy_is_hollow(fs, node))
        open_locally(request, id, node, file);
    else if (retry_holds(request, node))
        fuse_reply_err(request, ENOENT); /* It went before its value was fetched. */
    else
        retry_demand(request, NULL);
}

/* Whether writing to a node that is no draft would change only this host's copy of a key. */
static bool is_published(const struct fs *fs, const struct node *node,
                         const struct fuse_file_info *file)
{
    if (node_fixture(node) || (file && fills_mode(file) & HANDLE_FILLS))
        return false;
    return copy_is_shared(node) || node_is(node, NODE_DIED) || copy_is_hollow(fs, node);
}

/* Whether the request may change the value, and make it as long as `end`. If not, it has been dealt
 * with. */
static bool admit_write(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file,
                        uint64_t end)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;

    if (node && !draft && is_published(fs, node, file)) {
        fuse_reply_err(request, EOPNOTSUPP);
        return false;
    }
    if (!draft)
        return true;
    if (!changes_admit_write(request, node))
        return false;
    draft->is_dirty = true;
    if (!draft->path || end <= link_largest_value(fs))
        return true;
    draft->error = -EFBIG;
    fuse_reply_err(request, EFBIG);
    return false;
}

static void on_write(fuse_req_t request, fuse_ino_t id, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);

    /* The kernel keeps in its cache even a write that is refused, and no new reader may see that.
     */
    if (copy_is_shared(node) && !draft_find(fs, node) && is_published(fs, node, file) &&
        (file->writepage || !page_cache_is_bypassed(fs, node)))
        copy_discard(fs, node);
    if (admit_write(request, id, file, (uint64_t)offset + size))
        fs->share->local.write(request, id, data, size, offset, file);
}

static void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t length,
                         struct fuse_file_info *file)
{
    if (admit_write(request, id, file, (uint64_t)offset + (uint64_t)length))
        fs_of(request)->share->local.fallocate(request, id, mode, offset, length, file);
}

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int fields,
                       struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, id);
    const bool resizes = fields & FUSE_SET_ATTR_SIZE && node && S_ISREG(node_mode(node)) &&
                         (uint64_t)wanted->st_size != node_size(node);

    if (!resizes || admit_write(request, id, file, (uint64_t)wanted->st_size))
        fs->share->local.setattr(request, id, wanted, fields, file);
}

/* Notes what the handle's writes have left in the file, or are about to. */
static void judge_fill(struct draft *draft, const struct node *node,
                       const struct fuse_file_info *file)
{
    const struct node *target = fills_target(file);
    const bool has_failed = fills_has_failed(file) || node_is(target, NODE_CUT_OFF);

    if (target == node && has_failed) {
        draft->error = -ENOSPC;
    } else if (target != node && !has_failed) {
        draft->error = 0;
        draft->is_dirty = true;
    }
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;

    if (node && node_fixture(node))
        claims_end_of(fs, file->fh);
    if (!draft || !(fills_mode(file) & HANDLE_FILLS)) {
        fs->share->local.release(request, id, file);
        return;
    }
    judge_fill(draft, node, file);
    store_hold(fs->store, node);
    fs->share->local.release(request, id, file);
    draft_settle(fs, draft, node);
    store_unhold(fs->store, node);
}

static void sync_draft(fuse_req_t request, struct draft *draft, struct node *node,
                       const struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);

    if (!changes_admit_write(request, node) || !link_admit(request))
        return;
    judge_fill(draft, node, file);
    fills_surface(fs, file);
    const struct change *change = publish_draft(fs, draft, node);
    draft->is_dirty = false;
    if (change)
        request_await(request, (uintptr_t)change, NEVER);
    else
        fuse_reply_err(request, -draft->error);
}

/* For a directory, this waits for every change that is pending. */
static void on_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;
    char path[PATH_MAX];

    if (answer_is_failure(request))
        return;
    if (answer_of(request) == ANSWER_CHANGED) {
        fuse_reply_err(request, 0);
    } else if (node && S_ISDIR(node_mode(node))) {
        if (changes_settle(request, NULL))
            fuse_reply_err(request, 0);
    } else if (!copy_is_shared(node)) {
        fs->share->local.fsync(request, id, only_data, file);
    } else if (draft && draft->path && draft->is_dirty && fills_mode(file) & HANDLE_WRITES) {
        sync_draft(request, draft, node, file);
    } else if (find_path(request, node, NULL, path) && changes_settle(request, path)) {
        fuse_reply_err(request, draft ? -draft->error : 0);
    }
}

void wrap_file_operations(struct fuse_lowlevel_ops *operations)
{
    operations->create = on_create;
    operations->mknod = on_mknod;
    operations->open = on_open;
    operations->write = on_write;
    operations->fallocate = on_fallocate;
    operations->setattr = on_setattr;
    operations->release = on_release;
    operations->fsync = operations->fsyncdir = on_fsync;
}
