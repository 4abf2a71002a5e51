/* Operations on names: looking up, making, linking, renaming and removing. */
#include "fs/control/users.h"
#include "fs/fs.h"
#include "fs/ops/ops.h"
#include "fs/reply.h"

static void reply_new_name(fuse_req_t request, int error, struct node *node)
{
    if (error) {
        reply_error(request, error);
        return;
    }
    const struct fuse_entry_param entry = lease_entry(fs_of(request), node);
    reply_made(request, node, &entry, NULL);
}

static void op_lookup(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = resolve(request, parent_id);
    if (!parent)
        return;

    struct node *node = NULL;
    bool may_revive = false;
    const int error = node_fixture(parent)
                          ? users_lookup(request, parent, name, &node)
                          : store_lookup(fs_of(request)->store, parent, name, &node, &may_revive);
    if (error == -ENOENT && !may_revive) {
        fuse_reply_entry(request, &(struct fuse_entry_param){.entry_timeout = lease_for_miss()});
        return;
    }
    if (error) {
        fuse_reply_err(request, -error);
        return;
    }
    retry_note_found(request, node);
    const struct fuse_entry_param entry = lease_entry(fs_of(request), node);
    if (fuse_reply_entry(request, &entry) == 0)
        store_reference(node, entry.entry_timeout > 0);
}

static void op_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
    for (size_t i = 0; i < count; i++)
        store_forget(fs_of(request)->store, forgets[i].ino, forgets[i].nlookup);
    fuse_reply_none(request);
}

static void op_forget(fuse_req_t request, fuse_ino_t id, uint64_t references)
{
    op_forget_multi(request, 1, &(struct fuse_forget_data){id, references});
}

static void make(fuse_req_t request, fuse_ino_t parent_id, const char *name, struct node_spec spec)
{
    struct node *parent = resolve(request, parent_id);
    if (!parent)
        return;

    struct node *node = NULL;
    spec.uid = fuse_req_ctx(request)->uid;
    spec.gid = fuse_req_ctx(request)->gid;
    /* A staged file is removed at its last close, so one that was never opened would stay. */
    const int error = node_fixture(parent) || users_reserve(request, name)
                          ? -EPERM
                          : store_create(fs_of(request)->store, parent, name, &spec, &node);
    reply_new_name(request, error, node);
}

static void op_mknod(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode,
                     dev_t device)
{
    make(request, parent_id, name, (struct node_spec){.mode = mode, .device = device});
}

static void op_mkdir(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode)
{
    make(request, parent_id, name, (struct node_spec){.mode = S_IFDIR | mode});
}

static void op_symlink(fuse_req_t request, const char *target, fuse_ino_t parent_id,
                       const char *name)
{
    const struct node_spec spec = {.mode = S_IFLNK | ACCESSPERMS, .target = target};
    make(request, parent_id, name, spec);
}

static void op_readlink(fuse_req_t request, fuse_ino_t id)
{
    const struct node *node = resolve(request, id);
    if (!node)
        return;

    if (S_ISLNK(node_mode(node)))
        reply_contents(request, node, 0, PATH_MAX);
    else
        fuse_reply_err(request, EINVAL);
}

static void op_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = resolve(request, parent_id);
    struct node *node = parent ? resolve(request, id) : NULL;

    if (node)
        reply_new_name(request,
                       users_reserve(request, name)
                           ? -EPERM
                           : store_link(fs_of(request)->store, node, parent, name),
                       node);
}

static void op_unlink(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = resolve(request, parent_id);
    if (!parent)
        return;
    retry_end(request, 0);
    reply_status(request, store_unlink(fs_of(request)->store, parent, name));
}

static void op_rmdir(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = resolve(request, parent_id);
    if (parent)
        reply_status(request, store_rmdir(fs_of(request)->store, parent, name));
}

static void op_rename(fuse_req_t request, fuse_ino_t from_id, const char *from_name,
                      fuse_ino_t to_id, const char *to_name, unsigned flags)
{
    struct store *store = fs_of(request)->store;
    struct node *from = resolve(request, from_id);
    struct node *to = from ? resolve(request, to_id) : NULL;

    if (!to)
        return;
    if (users_reserve(request, to_name) ||
        (flags & RENAME_EXCHANGE && users_reserve(request, from_name)))
        fuse_reply_err(request, EPERM);
    else
        reply_status(request, store_rename(store, from, from_name, to, to_name, flags));
}

void add_name_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = op_lookup;
    operations->forget = op_forget;
    operations->forget_multi = op_forget_multi;
    operations->mknod = op_mknod;
    operations->mkdir = op_mkdir;
    operations->symlink = op_symlink;
    operations->readlink = op_readlink;
    operations->link = op_link;
    operations->unlink = op_unlink;
    operations->rmdir = op_rmdir;
    operations->rename = op_rename;
}
