#include "fs/share/download.h"

#include "fs/share/state.h"

typedef void step(struct fs *fs, struct call *call, const redisReply *reply, int error);

static void ask(struct fs *fs, struct fetch *fetch, const struct command *command, step *next)
{
    fetch->call.finish = next;
    link_send(fs, &fetch->call, command);
}

/* The copy, unless it has gone or somebody has begun to write it anew. */
static struct node *target_of(const struct fs *fs, const struct fetch *fetch)
{
    struct node *node = copy_find(fs, fetch->path);

    return node && node_id(node) == fetch->node_id && copy_is_hollow(fs, node) &&
                   !fetch->is_superseded
               ? node
               : NULL;
}

static void end(struct fs *fs, struct fetch *fetch, int status)
{
    struct node *node = store_find(fs->store, fetch->node_id);
    struct command command;

    COMMAND_BEGIN(&command, "UNLINK", fetch->snapshot);
    if (*fetch->snapshot)
        link_tell(fs, &command);
    if (node && fetch->is_holding)
        store_unhold(fs->store, node);
    fetch_end(fs, fetch, status);
}

static void conclude(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    (void)reply;
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    const struct node *node = target_of(fs, fetch);

    if (error || !node || (fetch->is_spoiled && !*fetch->snapshot)) {
        end(fs, fetch, error);
        return;
    }
    copy_mark_solid(fs, node);
    if (!fetch->is_spoiled)
        copy_mark_fresh(fs, node);
    end(fs, fetch, ANSWER_FETCHED);
}

static step take_piece;

static void ask_for_piece(struct fs *fs, struct fetch *fetch)
{
    char key[KEY_SIZE];
    struct command command;

    if (fetch->received == fetch->size) {
        fetch->call.finish = conclude;
        link_catch_up(fs, &fetch->call);
        return;
    }
    if (*fetch->snapshot) {
        COMMAND_BEGIN(&command, "PEXPIRE", fetch->snapshot);
        command_add_number(&command, CLAIM_LIFETIME_MS);
        link_tell(fs, &command);
    }
    COMMAND_BEGIN(&command, "GETRANGE",
                  *fetch->snapshot ? fetch->snapshot : key_for(fs, fetch->path, false, key));
    command_add_number(&command, (int64_t)fetch->received);
    command_add_number(&command, (int64_t)MIN(fetch->received + DOWNLOAD_PIECE, fetch->size) - 1);
    ask(fs, fetch, &command, take_piece);
}

static void take_piece(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    struct node *node = target_of(fs, fetch);
    const size_t length = MIN(fetch->size - fetch->received, DOWNLOAD_PIECE);
    const bool is_of_use = node && reply_is(reply, REDIS_REPLY_STRING) &&
                           (size_t)reply->len == length && (*fetch->snapshot || !fetch->is_spoiled);

    if (is_of_use)
        error = copy_write(fs, node, reply->str, length, fetch->received);
    if (error || !is_of_use) {
        end(fs, fetch, error);
        return;
    }
    fetch->received += length;
    ask_for_piece(fs, fetch);
}

/* Gives the copy the size and deadline of the value that is about to be read, and holds it. */
static int prepare_copy(struct fs *fs, struct fetch *fetch, const redisReply *reply)
{
    const redisReply *milliseconds = reply_element(reply, 0);
    const redisReply *size = reply_element(reply, 1);

    if (!reply_is(milliseconds, REDIS_REPLY_INTEGER) || !reply_is(size, REDIS_REPLY_INTEGER) ||
        size->integer < 0)
        return -EIO;
    fetch->size = (uint64_t)size->integer;
    if (fetch->size > store_settings(fs->store)->size_bytes)
        return -ENOSPC;

    const struct remote_file file = {NULL, fetch->size,
                                     deadline_from(fetch->call.sent_ns, milliseconds->integer)};
    const int error = copy_install_file(fs, fetch->path, &file);
    struct node *node = target_of(fs, fetch);
    if (node)
        store_hold(fs->store, node);
    fetch->is_holding = node != NULL;
    return error;
}

static void take_size(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    const redisReply *is_copied = reply_element(reply, 2);
    struct node *node = target_of(fs, fetch);

    if (!reply_is(is_copied, REDIS_REPLY_INTEGER) || !is_copied->integer)
        *fetch->snapshot = '\0';
    if (node && error == -ENOENT)
        copy_discard(fs, node);
    else if (node && !error)
        error = prepare_copy(fs, fetch, reply);

    if (fetch->is_holding && !error)
        ask_for_piece(fs, fetch);
    else
        end(fs, fetch, error == -ENOENT ? 0 : error);
}

void download_start(struct fs *fs, struct fetch *fetch, const struct node *node)
{
    struct command command;

    fetch->node_id = node_id(node);
    if (fetch->wants_snapshot)
        claims_name_scratch_key(fs, fetch->snapshot);
    script_begin(fs, &command, script_snapshot, fetch->path);
    command_add(&command, fetch->snapshot);
    command_add_number(&command, CLAIM_LIFETIME_MS);
    ask(fs, fetch, &command, take_size);
}
