#include "fs/share/changes.h"

#include <utlist.h>

#include "common/allocator.h"
#include "common/text/parse.h"
#include "fs/share/state.h"

/* Past either of these, new fills wait. */
#define MOST_PENDING       256
#define MOST_PENDING_BYTES (1024 * 1024)

static struct changes *changes_of(const struct fs *fs)
{
    return &fs->share->changes;
}

struct change *change_new(struct fs *fs, size_t size, const char *path, const char *former_path)
{
    struct changes *changes = changes_of(fs);
    const size_t path_size = strlen(path) + 1;
    const size_t former_size = former_path ? strlen(former_path) + 1 : 0;
    struct change *change = calloc(1, size + path_size + former_size);

    if (!change)
        return NULL;
    change->call.finish = change_finish;
    change->path = memcpy((char *)change + size, path, path_size);
    change->hash = change->former_hash = path_hash(path);
    fetches_spoil(fs, path);
    catalogs_note(fs, path);
    if (former_path) {
        change->former_path = memcpy(change->path + path_size, former_path, former_size);
        change->former_hash = path_hash(former_path);
        fetches_spoil(fs, former_path);
    }
    DL_APPEND(changes->pending, change);
    changes->count++;
    return change;
}

void change_set_bytes(struct fs *fs, struct change *change, size_t bytes)
{
    changes_of(fs)->bytes += bytes - change->bytes;
    change->bytes = bytes;
}

void change_set_unsent(struct fs *fs, struct change *change, bool is_unsent)
{
    struct changes *changes = changes_of(fs);

    if (change->is_unsent == is_unsent)
        return;
    change->is_unsent = is_unsent;
    if (is_unsent)
        changes->unsent++;
    else if (--changes->unsent == 0)
        requests_wake(fs, (uintptr_t)changes);
}

void change_freeze(struct fs *fs, struct change *change, const struct node *node)
{
    changes_of(fs)->frozen += !change->frozen_id;
    change->frozen_id = node_id(node);
}

static void make_stale(struct fs *fs, const struct change *change)
{
    const struct node *node = copy_find(fs, change->path);

    if (node)
        copy_expect_echo(fs, node);
    news_of_path(fs, change->path);
}

void change_end(struct fs *fs, struct change *change, int error)
{
    struct changes *changes = changes_of(fs);

    DL_DELETE(changes->pending, change);
    changes->count--;
    changes->frozen -= change->frozen_id != 0;
    change_set_bytes(fs, change, 0);
    change_set_unsent(fs, change, false);
    if (change->conclude)
        error = change->conclude(fs, change, error);
    else
        make_stale(fs, change);
    if (change->former_path)
        news_of_path(fs, change->former_path);

    changes->answering = change;
    requests_answer(fs, (uintptr_t)change,
                    (struct request_answer){error ? error : ANSWER_CHANGED, 0});
    requests_wake(fs, (uintptr_t)changes);
    answer_now(fs, &change->result, error ? error : ANSWER_SETTLED, 0);
    changes->answering = NULL;

    if (change->asks_for_claim && (error == -EEXIST || error == -EBUSY))
        claim_free(fs, change->claim);
    else
        claim_end(fs, change->claim);
    free_wiped(change);
}

void change_finish(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct change *change = CONTAINER_OF(call, struct change, call);

    if (reply_is(reply, REDIS_REPLY_INTEGER))
        change->result = reply->integer;
    else if (reply && (!reply_is(reply, REDIS_REPLY_STRING) ||
                       parse_integer(reply->str, 10, INT64_MIN, INT64_MAX, &change->result) != 0))
        error = -EIO;
    change_end(fs, change, error);
}

struct change *change_send(fuse_req_t request, const char *path, const struct command *command)
{
    struct fs *fs = fs_of(request);
    struct change *change = change_new(fs, sizeof *change, path, NULL);

    if (!change) {
        fuse_reply_err(request, ENOMEM);
        return NULL;
    }
    link_send(fs, &change->call, command);
    request_await(request, (uintptr_t)change, NEVER);
    return change;
}

void change_send_claim(fuse_req_t request, enum claim_kind kind, const char *path)
{
    struct fs *fs = fs_of(request);
    struct command command;
    struct claim *claim = claim_new(fs, kind, path, &command);

    if (!claim) {
        fuse_reply_err(request, ENOMEM);
        return;
    }
    struct change *change = change_send(request, path, &command);
    if (!change) {
        claim_free(fs, claim);
        return;
    }
    change->claim = claim;
    change->asks_for_claim = true;
}

struct change *change_answered(const struct fs *fs)
{
    return changes_of(fs)->answering;
}

struct claim *change_take_claim(const struct fs *fs)
{
    struct change *change = change_answered(fs);
    struct claim *claim = change->claim;

    change->claim = NULL;
    return claim;
}

/* Unless the request may go on, makes it wait until some change has been sent or has ended. */
static bool admit_if(fuse_req_t request, bool may_go_on)
{
    if (!may_go_on)
        request_await(request, (uintptr_t)changes_of(fs_of(request)), NEVER);
    return may_go_on;
}

bool changes_admit(fuse_req_t request)
{
    return !answer_is_failure(request) && link_admit(request) &&
           admit_if(request, changes_of(fs_of(request))->unsent == 0);
}

/* The last pending change of the path, or of any if that is null. */
static struct change *last_of(const struct fs *fs, const char *path)
{
    const uint64_t hash = path ? path_hash(path) : 0;
    struct change *last = NULL;

    for (struct change *change = changes_of(fs)->pending; change; change = change->next) {
        if (!path || change->hash == hash || change->former_hash == hash)
            last = change;
    }
    return last;
}

bool changes_admit_fetch(fuse_req_t request, const char *path)
{
    const struct fs *fs = fs_of(request);
    const struct change *last = changes_of(fs)->unsent ? last_of(fs, path) : NULL;

    return admit_if(request, !last || !last->is_unsent);
}

bool changes_admit_fill(fuse_req_t request)
{
    const struct changes *changes = changes_of(fs_of(request));

    return link_admit(request) &&
           admit_if(request, changes->count < MOST_PENDING && changes->bytes < MOST_PENDING_BYTES &&
                                 changes->unsent == 0);
}

bool changes_admit_write(fuse_req_t request, const struct node *node)
{
    const struct changes *changes = changes_of(fs_of(request));
    const struct change *change = NULL;

    if (changes->frozen)
        DL_SEARCH_SCALAR(changes->pending, change, frozen_id, node_id(node));
    return admit_if(request, !change);
}

bool changes_settle(fuse_req_t request, const char *path)
{
    struct fs *fs = fs_of(request);
    struct request_state *state = request_state(fs);

    if (answer_is_failure(request))
        return false;
    state->has_settled |= state->answer.status == ANSWER_SETTLED;
    const struct change *last = state->has_settled ? NULL : last_of(fs, path);
    if (last)
        request_await(request, (uintptr_t)&last->result, NEVER);
    return !last;
}

bool changes_any_of(const struct fs *fs, const char *path)
{
    return last_of(fs, path) != NULL;
}

bool changes_any_within(const struct fs *fs, const char *directory)
{
    const struct change *change = changes_of(fs)->pending;

    while (change &&
           !(path_is_within(change->path, directory) && strcmp(change->path, directory) != 0))
        change = change->next;
    return change != NULL;
}

void changes_note_news(struct fs *fs, const char *path)
{
    const uint64_t hash = path ? path_hash(path) : 0;

    for (struct change *change = changes_of(fs)->pending; change; change = change->next)
        change->is_overtaken |= !path || change->hash == hash;
}
