/*
 * Requests for nodes that have gone.
 *
 * A key can die between the LOOKUP and the OPEN of one system call. ESTALE makes the kernel walk
 * the path again, so that `echo > key` creates the key rather than failing; but it does that only
 * once. So a thread that got ESTALE holds whatever it finds next, and that node cannot go stale
 * for it until its call ends.
 */
#include "fs/fs.h"

/* A stat has no last request to tell us that it is over. */
#define LONGEST_HOLD SECOND

/*
 * Callers from another pid namespace all arrive as thread 0. Its hold only says that one of them
 * is retrying; the nodes that they find take turns in this many holds with negative keys.
 */
#define ANONYMOUS_HOLDS 64

struct hold {
    UT_hash_handle hh; /* in order of `ends_ns` */
    pid_t thread;
    struct node *node; /* or null */
    int64_t ends_ns;
};

static struct hold *find(const struct fs *fs, pid_t thread)
{
    struct hold *hold;
    HASH_FIND(hh, fs->holds, &thread, sizeof thread, hold);
    return hold;
}

static void move_to(struct fs *fs, struct hold *hold, struct node *node)
{
    if (node && node_holds(node) >= STORE_MOST_HOLDS)
        return;
    if (node)
        store_hold(fs->store, node);
    if (hold->node)
        store_unhold(fs->store, hold->node);
    hold->node = node;
}

static void release(struct fs *fs, struct hold *hold)
{
    if (!hold)
        return;
    move_to(fs, hold, NULL);
    HASH_DEL(fs->holds, hold);
    free(hold);
}

/* Without memory there is no hold, and the caller risks only a second ESTALE. */
static void begin(struct fs *fs, pid_t thread, struct node *node)
{
    release(fs, find(fs, thread));

    struct hold *hold = malloc(sizeof *hold);
    if (!hold)
        return;
    *hold = (struct hold){.thread = thread, .ends_ns = fs->now.boot_ns + LONGEST_HOLD};
    HASH_ADD(hh, fs->holds, thread, sizeof thread, hold);
    if (hold->hh.tbl)
        move_to(fs, hold, node);
    else
        free(hold);
}

static void begin_anonymous(struct fs *fs, struct node *node)
{
    begin(fs, -1 - (pid_t)(fs->anonymous_holds++ % ANONYMOUS_HOLDS), node);
}

/* The caller's hold. An anonymous caller's is any of theirs on the node. */
static struct hold *hold_of(fuse_req_t request, fuse_ino_t id)
{
    const struct fs *fs = fs_of(request);
    const pid_t thread = fuse_req_ctx(request)->pid;

    if (thread != 0 || !fs->holds)
        return find(fs, thread);
    for (pid_t key = -1; key >= -ANONYMOUS_HOLDS; key--) {
        struct hold *hold = find(fs, key);
        if (hold && hold->node && node_id(hold->node) == id)
            return hold;
    }
    return NULL;
}

void reply_stale(fuse_req_t request, struct node *open_node)
{
    struct fs *fs = fs_of(request);
    const pid_t thread = fuse_req_ctx(request)->pid;

    /* /dev/stdout and its like are reopened with no LOOKUP, so an open node is held at once. */
    begin(fs, thread, thread ? open_node : NULL);
    if (thread == 0 && open_node)
        begin_anonymous(fs, open_node);
    fuse_reply_err(request, ESTALE);
}

static struct node *resolve_node(fuse_req_t request, fuse_ino_t id, bool handle_excuses)
{
    struct store *store = fs_of(request)->store;
    struct node *node = store_find(store, id);

    if (node && (!store_is_dead(store, node) || (handle_excuses && node_opens(node))))
        return node;
    /* Walking the path again could not make a directory, and might meet another that has gone. */
    if (!node && store_was_directory(id)) {
        fuse_reply_err(request, ENOENT);
        return NULL;
    }
    const struct hold *hold = node ? hold_of(request, id) : NULL;
    if (hold && hold->node == node)
        return node;
    reply_stale(request, node && node_opens(node) ? node : NULL);
    return NULL;
}

struct node *resolve(fuse_req_t request, fuse_ino_t id)
{
    /* We cannot tell fstat from stat, but by its deadline no path leads to a node. */
    return resolve_node(request, id, true);
}

struct node *resolve_for_open(fuse_req_t request, fuse_ino_t id)
{
    return resolve_node(request, id, false);
}

void hold_found(fuse_req_t request, struct node *node)
{
    struct fs *fs = fs_of(request);
    struct hold *hold = find(fs, fuse_req_ctx(request)->pid);

    if (!hold || S_ISDIR(node_mode(node)))
        return;
    if (hold->thread != 0)
        move_to(fs, hold, node);
    else
        begin_anonymous(fs, node);
}

void hold_end(fuse_req_t request, fuse_ino_t id)
{
    release(fs_of(request), hold_of(request, id));
}

int64_t hold_expire(struct fs *fs, int64_t now_ns)
{
    struct hold *hold;
    struct hold *next;

    HASH_ITER (hh, fs->holds, hold, next) {
        if (hold->ends_ns > now_ns)
            return hold->ends_ns;
        assert(hold == fs->holds && !hold->hh.prev);
        release(fs, hold);
    }
    return NEVER;
}
