/*
 * Removing a shared directory. The server cannot test in one step that nothing is below a marker.
 * So we look, remove the marker, catch up with the server's news, and look again; and if another
 * host has made something there meanwhile, we put the marker back.
 */
#include <unistd.h>

#include "common/text/parse.h"
#include "fs/reply.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

struct removal {
    struct change change;
    struct catalog *catalog;
    const struct catalog_entry *last; /* that has been asked about, or null */
    bool has_removed_marker;
    char ttl[TIME_TEXT_SIZE];
};

static struct removal *removal_of(struct call *call)
{
    return CONTAINER_OF(call, struct removal, change.call);
}

static void end(struct fs *fs, struct removal *removal, int error)
{
    char key[KEY_SIZE];
    struct command command;

    if (error && removal->has_removed_marker) {
        COMMAND_BEGIN(&command, "SET", key_for(fs, removal->change.path, true, key), removal->ttl,
                      "NX");
        link_tell(fs, &command);
    }
    catalog_release(fs, removal->catalog);
    change_end(fs, &removal->change, error);
}

static void look_further(struct fs *fs, struct removal *removal);

static void take_letters(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    if (!reply_is(reply, REDIS_REPLY_STRING))
        end(fs, removal_of(call), error ? error : -EIO);
    else if (reply->str[strspn(reply->str, "-")])
        end(fs, removal_of(call), -ENOTEMPTY);
    else
        look_further(fs, removal_of(call));
}

static void look_again(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    (void)reply;
    removal_of(call)->last = NULL;
    if (error)
        end(fs, removal_of(call), error);
    else
        look_further(fs, removal_of(call));
}

static void take_removal(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    if (!reply_is(reply, REDIS_REPLY_INTEGER) || reply->integer == 0) {
        end(fs, removal_of(call), error ? error : -ENOENT);
        return;
    }
    removal_of(call)->has_removed_marker = true;
    call->finish = look_again;
    link_catch_up(fs, call);
}

/* It ends the removal only after the marker has gone, and so never inside a handler. */
static void look_further(struct fs *fs, struct removal *removal)
{
    struct change *change = &removal->change;
    const struct catalog_entry *batch[CATALOG_BATCH];
    size_t count = 0;
    char key[KEY_SIZE];
    struct command command;

    while (count < CATALOG_BATCH &&
           (batch[count] = catalog_next(removal->catalog, change->path, removal->last)))
        removal->last = batch[count++];
    if (count > 0) {
        change->call.finish = take_letters;
        catalog_classify(fs, &change->call, batch, count);
    } else if (removal->has_removed_marker) {
        end(fs, removal, 0);
    } else {
        COMMAND_BEGIN(&command, "UNLINK", key_for(fs, change->path, true, key));
        change->call.finish = take_removal;
        link_send(fs, &change->call, &command);
    }
}

static void start(fuse_req_t request, const char *path, const struct node *directory)
{
    struct fs *fs = fs_of(request);
    struct catalog *catalog = catalog_acquire(request, path);
    if (!catalog)
        return;

    struct change *change = change_new(fs, sizeof(struct removal), path, NULL);
    if (!change) {
        catalog_release(fs, catalog);
        fuse_reply_err(request, ENOMEM);
        return;
    }
    struct removal *removal = CONTAINER_OF(change, struct removal, change);
    removal->catalog = catalog;
    if (directory)
        (void)store_get_attribute(fs->store, directory, ATTRIBUTE_TTL, removal->ttl,
                                  sizeof removal->ttl - 1);
    look_further(fs, removal);
    request_await(request, (uintptr_t)change, NEVER);
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct fs *fs = fs_of(request);
    struct node *parent = store_find(fs->store, parent_id);
    struct node *node = parent ? store_peek(fs->store, parent, name) : NULL;
    char home_name[RUN_HOME_SIZE];
    char path[PATH_MAX];

    if (answer_of(request) == ANSWER_CHANGED) {
        if (node)
            copy_discard(fs, node);
        reply_status(request, 0);
        return;
    }
    if (!copy_name_is_shared(parent, name)) {
        fs->share->local.rmdir(request, parent_id, name);
        return;
    }
    run_home_name(getuid(), home_name);
    if (!find_path(request, parent, name, path))
        return;
    if (drafts_any_within(fs, path) || (node && store_peek(fs->store, node, home_name)))
        fuse_reply_err(request, ENOTEMPTY);
    else if (changes_admit(request))
        start(request, path, node);
}

void wrap_rmdir_operation(struct fuse_lowlevel_ops *operations)
{
    operations->rmdir = on_rmdir;
}
