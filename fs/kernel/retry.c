#include "fs/kernel/retry.h"

#include <assert.h>

#include "common/hash.h"
#include "fs/fs.h"

/* A retry ends after this at the latest, since no request marks the end of a call like stat. */
#define LONGEST_RETRY SECOND

/*
 * Callers from another pid namespace all arrive as thread 0. Its record only says that one of them
 * is retrying; the nodes that they find are held in turn by this many records with negative keys.
 */
#define ANONYMOUS_RETRIERS 64

/* A thread that has been told ESTALE. */
struct retrier {
    UT_hash_handle hh; /* in order of `ends_ns` */
    pid_t thread;
    struct node *node; /* held, or null */
    int64_t ends_ns;
};

static struct retrier *find(const struct fs *fs, pid_t thread)
{
    struct retrier *retrier;
    HASH_FIND(hh, fs->retry.retriers, &thread, sizeof thread, retrier);
    return retrier;
}

static void hold_instead(struct fs *fs, struct retrier *retrier, struct node *node)
{
    if (node && node_holds(node) >= STORE_MOST_HOLDS)
        return;
    if (node)
        store_hold(fs->store, node);
    if (retrier->node)
        store_unhold(fs->store, retrier->node);
    retrier->node = node;
}

static void retrier_free(struct fs *fs, struct retrier *retrier)
{
    if (!retrier)
        return;
    hold_instead(fs, retrier, NULL);
    HASH_DEL(fs->retry.retriers, retrier);
    free(retrier);
}

/* Without memory nothing is held, and the caller risks only a second ESTALE. */
static void begin(struct fs *fs, pid_t thread, struct node *node)
{
    retrier_free(fs, find(fs, thread));

    struct retrier *retrier = malloc(sizeof *retrier);
    if (!retrier)
        return;
    *retrier = (struct retrier){.thread = thread, .ends_ns = fs->now.boot_ns + LONGEST_RETRY};
    HASH_ADD(hh, fs->retry.retriers, thread, sizeof thread, retrier);
    if (retrier->hh.tbl)
        hold_instead(fs, retrier, node);
    else
        free(retrier);
}

static void begin_anonymous(struct fs *fs, struct node *node)
{
    begin(fs, -1 - (pid_t)(fs->retry.anonymous_count++ % ANONYMOUS_RETRIERS), node);
}

/* The caller's record, or null. An anonymous caller's is any of theirs that holds the node. */
static struct retrier *retrier_of(fuse_req_t request, fuse_ino_t id)
{
    const struct fs *fs = fs_of(request);
    const pid_t thread = fuse_req_ctx(request)->pid;

    if (thread != 0 || !fs->retry.retriers)
        return find(fs, thread);
    for (pid_t key = -1; key >= -ANONYMOUS_RETRIERS; key--) {
        struct retrier *retrier = find(fs, key);
        if (retrier && retrier->node && node_id(retrier->node) == id)
            return retrier;
    }
    return NULL;
}

void retry_demand(fuse_req_t request, struct node *open_node)
{
    struct fs *fs = fs_of(request);
    const pid_t thread = fuse_req_ctx(request)->pid;

    /* /dev/stdout and its like are reopened with no LOOKUP, so an open node is held at once. */
    begin(fs, thread, thread ? open_node : NULL);
    if (thread == 0 && open_node)
        begin_anonymous(fs, open_node);
    fuse_reply_err(request, ESTALE);
}

static struct node *resolve_node(fuse_req_t request, fuse_ino_t id, bool accepts_dead_if_open)
{
    struct store *store = fs_of(request)->store;
    struct node *node = store_find(store, id);

    if (node && (!store_is_dead(store, node) || (accepts_dead_if_open && node_opens(node))))
        return node;
    /* No retry makes a directory, and its ESTALE would use up the kernel's only retry. */
    if (store_was_directory(id)) {
        fuse_reply_err(request, ENOENT);
        return NULL;
    }
    if (node && retry_holds(request, node))
        return node;
    retry_demand(request, node && node_opens(node) ? node : NULL);
    return NULL;
}

struct node *resolve(fuse_req_t request, fuse_ino_t id)
{
    /*
     * A dead node that is open must answer, for fstat, which looks to us like stat. That shows
     * nothing by path: all leases on its names have ended by its deadline.
     */
    return resolve_node(request, id, true);
}

struct node *resolve_for_open(fuse_req_t request, fuse_ino_t id)
{
    return resolve_node(request, id, false);
}

bool retry_is_under_way(fuse_req_t request)
{
    return find(fs_of(request), fuse_req_ctx(request)->pid) != NULL;
}

bool retry_holds(fuse_req_t request, const struct node *node)
{
    const struct retrier *retrier = retrier_of(request, node_id(node));
    return retrier && retrier->node == node;
}

void retry_note_found(fuse_req_t request, struct node *node)
{
    struct fs *fs = fs_of(request);
    struct retrier *retrier = find(fs, fuse_req_ctx(request)->pid);

    if (!retrier || S_ISDIR(node_mode(node)))
        return;
    if (retrier->thread != 0)
        hold_instead(fs, retrier, node);
    else
        begin_anonymous(fs, node);
}

void retry_end(fuse_req_t request, fuse_ino_t id)
{
    retrier_free(fs_of(request), retrier_of(request, id));
}

int64_t retry_expire(struct fs *fs, int64_t now_ns)
{
    struct retrier *retrier;
    struct retrier *next;

    HASH_ITER (hh, fs->retry.retriers, retrier, next) {
        if (retrier->ends_ns > now_ns)
            return retrier->ends_ns;
        assert(retrier == fs->retry.retriers && !retrier->hh.prev);
        retrier_free(fs, retrier);
    }
    return NEVER;
}
