/* CONTROL_ASK_SERVER: what the ttlfs command needs of the server, and no other system call can say.
 */
#include "fs/control/control.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

static void reply_done(fuse_req_t request, int64_t number)
{
    fuse_reply_ioctl(request, 0, &number, sizeof number);
}

static void require(fuse_req_t request, const struct server_request *asked)
{
    struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, asked->inode);

    if (!node || !node_is(node, NODE_STAGED)) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    struct draft *draft = draft_of_staged(fs, node);
    char *line = draft ? strdup(asked->line) : NULL;
    if (!line) {
        fuse_reply_err(request, ENOMEM);
        return;
    }
    free(draft->line);
    draft->line = line;
    draft->requirement = asked->action == SERVER_REQUIRE_LINE ? REQUIRE_LINE : REQUIRE_PRESENT;
    reply_done(request, 0);
}

static void send_increment(fuse_req_t request, const struct node *directory, const char *path,
                           const struct server_request *asked)
{
    struct fs *fs = fs_of(request);
    struct command command;

    script_begin(fs, &command, script_increment, path);
    command_add_number(&command, asked->number);
    command_add_duration(&command, asked->ttl_ns > 0, asked->ttl_ns);
    command_add_duration(&command, true, store_default_ttl(fs->store, directory));
    if (change_send(request, path, &command))
        copies_keep_directories(fs, path);
}

static void act_on_key(fuse_req_t request, const struct node *directory, const char *path,
                       const struct server_request *asked)
{
    struct fs *fs = fs_of(request);
    struct command command;

    if (asked->action == SERVER_REFRESH) {
        news_of_path(fs, path);
        reply_done(request, 0);
    } else if (!fetch_directories(request, directory) || !changes_admit(request)) {
        return;
    } else if (asked->action == SERVER_INCREMENT) {
        send_increment(request, directory, path, asked);
    } else if (asked->action == SERVER_REMOVE_IF_LINE) {
        script_begin(fs, &command, script_remove_if, path);
        command_add(&command, asked->line);
        change_send(request, path, &command);
    } else if (asked->action == SERVER_TRY_LOCK) {
        change_send_claim(request, CLAIM_LOCK, path);
    } else {
        fuse_reply_err(request, EINVAL);
    }
}

static bool is_well_formed(const struct server_request *asked)
{
    return memchr(asked->name, '\0', sizeof asked->name) &&
           memchr(asked->line, '\0', sizeof asked->line) && !strchr(asked->name, '/') &&
           strcmp(asked->name, ".") != 0 && strcmp(asked->name, "..") != 0;
}

static void serve(fuse_req_t request, const struct server_request *asked, uint64_t handle)
{
    struct fs *fs = fs_of(request);
    const struct node *directory = store_find(fs->store, asked->inode);
    char path[PATH_MAX];

    if (answer_of(request) == ANSWER_CHANGED) {
        if (asked->action == SERVER_TRY_LOCK)
            claim_keep_as_lock(fs, change_take_claim(fs), handle, asked->watched_inode);
        reply_done(request, change_answered(fs)->result);
    } else if (!is_well_formed(asked)) {
        fuse_reply_err(request, EINVAL);
    } else if (asked->action == SERVER_REQUIRE_PRESENT || asked->action == SERVER_REQUIRE_LINE) {
        require(request, asked);
    } else if (!directory || !S_ISDIR(node_mode(directory)) || !*asked->name ||
               (!node_parent(directory) && asked->inode != STORE_ROOT_ID)) {
        fuse_reply_err(request, ENOENT);
    } else if (!copy_name_is_shared(directory, asked->name)) {
        fuse_reply_err(request, EXDEV);
    } else if (find_path(request, directory, asked->name, path)) {
        act_on_key(request, directory, path, asked);
    }
}

static void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument,
                     struct fuse_file_info *file, unsigned flags, const void *input,
                     size_t input_size, size_t output_size)
{
    struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, id);
    struct server_request asked;

    if (command != CONTROL_ASK_SERVER || input_size != sizeof asked || !node ||
        node_fixture(node) != CONTROL_LOCK) {
        fs->share->local.ioctl(request, id, command, argument, file, flags, input, input_size,
                               output_size);
        return;
    }
    memcpy(&asked, input, sizeof asked);
    serve(request, &asked, file->fh);
    explicit_bzero(&asked, sizeof asked);
}

void wrap_ioctl_operation(struct fuse_lowlevel_ops *operations)
{
    operations->ioctl = on_ioctl;
}
