/* Looking up, making, renaming and removing names on a share= mount. */
#include "fs/reply.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

/* The kernel is told of no absence to remember, since we could not make it forget one. */
static void on_lookup(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);
    const bool is_shared = copy_name_is_shared(parent, name);
    struct node *node;

    if (is_shared && !fetch_name(request, parent, name))
        return;
    if (is_shared && store_lookup(fs->store, parent, name, &node, &(bool){false}) != 0)
        fuse_reply_err(request, ENOENT);
    else
        fs->share->local.lookup(request, parent_id, name);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent_id, const char *name, mode_t mode)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);
    char path[PATH_MAX];
    struct command command;

    if (!copy_name_is_shared(parent, name)) {
        fs->share->local.mkdir(request, parent_id, name, mode);
    } else if (answer_of(request) == ANSWER_CHANGED) {
        struct node *outdated = store_peek(fs->store, parent, name);

        if (outdated)
            copy_discard(fs, outdated);
        fs->share->local.mkdir(request, parent_id, name, mode);
    } else if (changes_admit(request) && find_path(request, parent, name, path)) {
        script_begin(fs, &command, script_make_directory, path);
        if (change_send(request, path, &command))
            copies_keep_directories(fs, path);
    }
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent_id,
                       const char *name)
{
    struct fs *fs = fs_of(request);

    if (copy_name_is_shared(store_find(fs->store, parent_id), name))
        fuse_reply_err(request, EPERM);
    else
        fs->share->local.symlink(request, target, parent_id, name);
}

static void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent_id, const char *name)
{
    struct fs *fs = fs_of(request);

    if (copy_is_shared(store_find(fs->store, id)) ||
        copy_name_is_shared(store_find(fs->store, parent_id), name))
        fuse_reply_err(request, EPERM);
    else
        fs->share->local.link(request, id, parent_id, name);
}

static void finish_unlink(fuse_req_t request, struct node *parent, const char *name)
{
    struct fs *fs = fs_of(request);
    struct node *node = parent ? store_peek(fs->store, parent, name) : NULL;
    struct draft *draft = node ? draft_find(fs, node) : NULL;
    const bool was_there = draft || change_answered(fs)->result > 0;

    if (draft)
        draft_move(fs, draft, NULL);
    if (node && (!was_there || store_unlink(fs->store, parent, name) != 0))
        copy_discard(fs, node);
    retry_end(request, 0);
    reply_status(request, was_there ? 0 : -ENOENT);
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);
    char path[PATH_MAX];
    char key[KEY_SIZE];
    struct command command;

    if (answer_of(request) == ANSWER_CHANGED) {
        finish_unlink(request, parent, name);
    } else if (!copy_name_is_shared(parent, name)) {
        fs->share->local.unlink(request, parent_id, name);
    } else if (changes_admit(request) && find_path(request, parent, name, path)) {
        COMMAND_BEGIN(&command, "UNLINK", key_for(fs, path, false, key));
        change_send(request, path, &command);
    }
}

struct move {
    struct node *from, *to;
    const char *from_name, *to_name;
    unsigned flags;
};

/* The server has renamed it, so the call succeeds. A copy that cannot follow is fetched again. */
static void finish_rename(fuse_req_t request, const struct move *move)
{
    struct fs *fs = fs_of(request);
    const struct change *change = change_answered(fs);
    struct node *node = move->from ? store_peek(fs->store, move->from, move->from_name) : NULL;
    struct draft *draft = node ? draft_find(fs, node) : NULL;
    const uint64_t id = node ? node_id(node) : 0;

    store_begin_turn(fs->store, HOUR);
    const bool has_moved =
        node && move->to &&
        store_rename(fs->store, move->from, move->from_name, move->to, move->to_name, 0) == 0;
    if (draft)
        draft_move(fs, draft, has_moved ? change->path : NULL);
    node = store_find(fs->store, id);
    if (node && has_moved) {
        if (change->is_overtaken)
            copy_expect_echo(fs, node);
        else
            copy_mark_fresh(fs, node);
        copy_set_deadline(fs, node, deadline_from(change->call.sent_ns, change->result));
    } else if (node) {
        copy_discard(fs, node);
    }
    reply_status(request, 0);
}

/* `cp` and `mv` take EXDEV and EINVAL as signs to do the job another way. */
static int check_rename(const struct fs *fs, const struct move *move, const struct node *node)
{
    const bool is_staged = node && node_is(node, NODE_STAGED);

    if (move->flags & ~(unsigned)RENAME_NOREPLACE)
        return -EINVAL;
    if (!copy_name_is_shared(move->to, move->to_name) || (node && !S_ISREG(node_mode(node))) ||
        (!is_staged && !copy_name_is_shared(move->from, move->from_name)))
        return -EXDEV;
    if (is_staged && store_get_attribute(fs->store, node, ATTRIBUTE_IDLE, NULL, 0) >= 0)
        return -EOPNOTSUPP;
    return 0;
}

static void send_rename(fuse_req_t request, struct renaming *renaming, struct node *node)
{
    struct fs *fs = fs_of(request);
    struct draft *draft = node ? draft_find(fs, node) : NULL;
    int error = 0;

    if (!renaming->from_path && !(draft = draft_of_staged(fs, node)))
        error = -ENOMEM;
    if (draft && (draft->is_dirty || draft->error)) {
        error = publish_check(fs, draft, node);
        renaming->draft = draft;
        renaming->node = node;
    }
    const struct change *change = error ? NULL : publish_renaming(fs, renaming);
    if (change)
        request_await(request, (uintptr_t)change, NEVER);
    else
        fuse_reply_err(request, error ? -error : ENOMEM);
}

static void start_rename(fuse_req_t request, const struct move *move)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_peek(fs->store, move->from, move->from_name);
    const int error = check_rename(fs, move, node);
    char from_path[PATH_MAX];
    char to_path[PATH_MAX];

    if (error) {
        fuse_reply_err(request, -error);
        return;
    }
    struct renaming renaming = {
        .from_path = node && node_is(node, NODE_STAGED) ? NULL : from_path,
        .to_path = to_path,
        .to_directory = move->to,
        .may_replace = !(move->flags & RENAME_NOREPLACE),
    };
    /* If the file's own publication failed, the server's key has some older value, or none. */
    if (renaming.from_path && (!find_path(request, move->from, move->from_name, from_path) ||
                               !changes_settle(request, from_path)))
        return;
    if (find_path(request, move->to, move->to_name, to_path) &&
        fetch_directories(request, move->to) && changes_admit(request))
        send_rename(request, &renaming, node);
}

static void on_rename(fuse_req_t request, fuse_ino_t from_id, const char *from_name,
                      fuse_ino_t to_id, const char *to_name, unsigned flags)
{
    struct fs *fs = fs_of(request);
    const struct move move = {store_find(fs->store, from_id), store_find(fs->store, to_id),
                              from_name, to_name, flags};

    if (answer_of(request) == ANSWER_CHANGED)
        finish_rename(request, &move);
    else if (move.from && move.to &&
             (copy_name_is_shared(move.from, from_name) || copy_name_is_shared(move.to, to_name)))
        start_rename(request, &move);
    else
        fs->share->local.rename(request, from_id, from_name, to_id, to_name, flags);
}

void wrap_name_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = on_lookup;
    operations->mkdir = on_mkdir;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->unlink = on_unlink;
    operations->rename = on_rename;
}
