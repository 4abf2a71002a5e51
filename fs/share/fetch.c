#include "fs/share/fetch.h"

#include <utlist.h>

#include "common/allocator.h"
#include "fs/share/download.h"
#include "fs/share/state.h"

/* A value up to this size comes with its lookup. A larger one is fetched only if it is opened. */
#define MOST_EAGER_BYTES 65536

/* After so many fetches of no use to it, as of a value that does not fit, a request gives up. */
#define MOST_ATTEMPTS 16

#define SLOW_REPLY (20 * MILLISECOND)

static uint64_t *absence_slot(const struct fs *fs, uint64_t hash)
{
    return &fs->share->fetches.absences[hash % ABSENCE_SLOTS];
}

void fetches_spoil(struct fs *fs, const char *path)
{
    struct fetches *fetches = &fs->share->fetches;
    const uint64_t hash = path ? path_hash(path) : 0;

    if (!path)
        memset(fetches->absences, 0, sizeof fetches->absences);
    else if (*absence_slot(fs, hash) == hash)
        *absence_slot(fs, hash) = 0;
    for (struct fetch *fetch = fetches->running; fetch; fetch = fetch->next)
        fetch->is_spoiled |= !path || fetch->hash == hash;
}

void fetches_supersede(struct fs *fs, const char *path)
{
    const uint64_t hash = path_hash(path);

    fetches_spoil(fs, path);
    for (struct fetch *fetch = fs->share->fetches.running; fetch; fetch = fetch->next)
        fetch->is_superseded |= fetch->hash == hash;
}

void fetch_end(struct fs *fs, struct fetch *fetch, int status)
{
    DL_DELETE(fs->share->fetches.running, fetch);
    requests_wake(fs, (uintptr_t)&fetch->is_spoiled);
    answer_now(fs, fetch, status, fetch->hash);
    explicit_bzero(fetch->path, strlen(fetch->path));
    free(fetch);
}

/* A directory stays while a file in it is being written, since publishing that restores it. */
static int take_absence(struct fs *fs, const struct fetch *fetch, struct node *node)
{
    if (!*fetch->path)
        return copy_install_directory(fs, "", "");
    if (node && S_ISDIR(node_mode(node)) &&
        (drafts_any_within(fs, fetch->path) || changes_any_within(fs, fetch->path)))
        return 1;
    if (node)
        copy_discard(fs, node);
    if (!fetch->is_spoiled)
        *absence_slot(fs, fetch->hash) = fetch->hash;
    return 0;
}

/* Returns 0, or 1 to leave the copy stale, or a negative errno: -EAGAIN to ask again. */
static int install(struct fs *fs, const struct fetch *fetch, const redisReply *reply)
{
    const redisReply *first = reply_element(reply, 0);
    const redisReply *size = reply_element(reply, 1);
    const redisReply *value = reply_element(reply, 2);

    if (reply_is(reply, REDIS_REPLY_NIL))
        return take_absence(fs, fetch, copy_find(fs, fetch->path));
    if (reply_is(first, REDIS_REPLY_STRING))
        return copy_install_directory(fs, fetch->path, first->str);
    if (!*fetch->path || !reply_is(first, REDIS_REPLY_INTEGER) ||
        !reply_is(size, REDIS_REPLY_INTEGER) || size->integer < 0)
        return -EIO;

    const bool has_value = reply_is(value, REDIS_REPLY_STRING) && value->len <= DOWNLOAD_PIECE;
    const struct remote_file file = {
        .bytes = has_value ? value->str : NULL,
        .size = has_value ? (uint64_t)value->len : (uint64_t)size->integer,
        .deadline_ns = deadline_from(fetch->call.sent_ns, first->integer),
    };
    /* If its time was up during a long wait, the question may only have been slow to arrive. */
    if (file.deadline_ns <= fs->now.boot_ns && fs->now.boot_ns - fetch->call.sent_ns > SLOW_REPLY)
        return -EAGAIN;
    return copy_install_file(fs, fetch->path, &file);
}

static void finish(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    const struct node *node = copy_find(fs, fetch->path);

    if (fetch->is_superseded || (node && draft_find(fs, node))) {
        fetch_end(fs, fetch, node && !error ? ANSWER_FETCHED : 0);
        return;
    }
    const int result = error ? error : install(fs, fetch, reply);
    if (result == 0 && !fetch->is_spoiled && (node = copy_find(fs, fetch->path)))
        copy_mark_fresh(fs, node);
    if (result >= 0)
        fetch_end(fs, fetch, ANSWER_FETCHED);
    else
        fetch_end(fs, fetch, result == -EAGAIN ? 0 : result);
}

/* A value that we have is worth comparing: if it is the same, the file keeps its times. */
static void start(struct fs *fs, struct fetch *fetch, const struct node *node, bool with_value)
{
    const bool has_value = node && S_ISREG(node_mode(node)) && !copy_is_hollow(fs, node);
    const uint64_t known_bytes =
        has_value && node_size(node) <= DOWNLOAD_PIECE ? node_size(node) : 0;
    struct command command;

    if (with_value && node && node_size(node) > DOWNLOAD_PIECE && copy_is_hollow(fs, node)) {
        download_start(fs, fetch, node);
        return;
    }
    script_begin(fs, &command, script_fetch, fetch->path);
    command_add_number(&command,
                       with_value ? DOWNLOAD_PIECE : (int64_t)MAX(known_bytes, MOST_EAGER_BYTES));
    fetch->call.finish = finish;
    link_send(fs, &fetch->call, &command);
}

/* A download writes to its node until it ends, spoiled or not, so no other fetch may run beside it.
 */
static struct fetch *find_joinable(const struct fs *fs, uint64_t hash)
{
    struct fetch *fetch = fs->share->fetches.running;

    while (fetch && (fetch->hash != hash || (fetch->is_spoiled && !fetch->node_id)))
        fetch = fetch->next;
    return fetch;
}

static void await_fetch(fuse_req_t request, const char *path, const struct node *node,
                        bool with_value)
{
    struct fs *fs = fs_of(request);
    const uint64_t hash = path_hash(path);
    struct fetch *fetch = find_joinable(fs, hash);

    if (!fetch) {
        fetch = calloc(1, sizeof *fetch);
        if (!fetch) {
            fuse_reply_err(request, ENOMEM);
            return;
        }
        fetch->hash = hash;
        fetch->wants_snapshot = request_state(fs)->attempts > 1;
        memcpy(fetch->path, path, strlen(path) + 1);
        DL_APPEND(fs->share->fetches.running, fetch);
        start(fs, fetch, node, with_value);
        fs->share->counters.share_fetches++;
    }
    /* One that comes after the change may not use the result, and only waits for its turn. */
    request_await(request, fetch->is_spoiled ? (uintptr_t)&fetch->is_spoiled : (uintptr_t)fetch,
                  NEVER);
}

static bool is_current(fuse_req_t request, const struct node *node)
{
    const struct fs *fs = fs_of(request);

    /* A second ESTALE would reach the caller, whose lookup of a moment ago has made do. */
    return copy_is_fresh(fs, node) || draft_find(fs, node) || retry_holds(request, node);
}

static bool fetch_path(fuse_req_t request, const char *path, const struct node *node,
                       bool is_usable, bool with_value)
{
    struct fs *fs = fs_of(request);
    struct request_state *state = request_state(fs);
    const uint64_t hash = path_hash(path);
    const bool was_fetched =
        state->answer.status == ANSWER_FETCHED && state->answer.subject == hash;
    const bool lacks_value = with_value && node && copy_is_hollow(fs, node);

    if (was_fetched)
        state->answer.status = 0; /* It is good only now, and not after some later wait. */
    if (!lacks_value && (is_usable || was_fetched || (!node && *absence_slot(fs, hash) == hash)))
        return true;
    if (!link_admit(request) || !changes_admit_fetch(request, path))
        return false;
    if (!(node && S_ISDIR(node_mode(node))) && ++state->attempts > MOST_ATTEMPTS)
        fuse_reply_err(request, lacks_value && node_size(node) <= DOWNLOAD_PIECE ? ENOSPC : EIO);
    else
        await_fetch(request, path, node, with_value);
    return false;
}

static bool fetch_at(fuse_req_t request, const struct node *base, const char *name,
                     const struct node *node, bool is_usable, bool with_value)
{
    char path[PATH_MAX];

    if (is_usable && answer_of(request) == 0 &&
        !(with_value && copy_is_hollow(fs_of(request), node)))
        return true;
    return !answer_is_failure(request) && find_path(request, base, name, path) &&
           fetch_path(request, path, node, is_usable, with_value);
}

bool fetch_name(fuse_req_t request, struct node *parent, const char *name)
{
    const struct fs *fs = fs_of(request);
    const struct node *node = store_peek(fs->store, parent, name);

    return fetch_at(request, parent, name, node,
                    node && (copy_is_fresh(fs, node) || draft_find(fs, node)), false);
}

bool fetch_node(fuse_req_t request, const struct node *node, bool with_value)
{
    return fetch_at(request, node, NULL, node, is_current(request, node), with_value);
}

bool fetch_directories(fuse_req_t request, const struct node *directory)
{
    struct request_state *state = request_state(fs_of(request));

    /* None is fetched twice for one request, even if it is still stale. */
    for (uint32_t level = 0; directory; directory = node_parent(directory), level++) {
        if (level < state->levels_fetched)
            continue;
        if (!fetch_node(request, directory, false))
            return false;
        state->levels_fetched = level + 1;
    }
    return !answer_is_failure(request);
}
