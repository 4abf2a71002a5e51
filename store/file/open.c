/* Opening and closing regular files. Fills begin and end here. */
#include <errno.h>
#include <fcntl.h>

#include "store/attributes/attributes.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/file/file.h"
#include "store/file/shortfall.h"
#include "store/runs.h"
#include "store/state.h"
#include "store/tree/tree.h"

/*
 * Makes a dead key anew in its old node. Others have seen it die, so it keeps nothing of its past.
 */
static void revive(struct store *store, struct node *node)
{
    event_for_node(store, CAUSE_EXPIRED, node);
    counters_of(store, node)->expired_lazy++;
    if (node->has_extras) {
        const uint64_t old_cost = node_cost(node);
        attributes_free(node);
        note_change(store, node, CHANGE_ATTRIBUTES);
        node_recharge(store, node, old_cost);
    }
    (void)effort_set(store, node, 0, false); /* Clearing it cannot fail. */
    node_note_birth(store, node);
    lifetime_begin(store, node);
    policy_notify(store, node, KEY_CREATED);
}

/*
 * Deals with a dead key that is being opened. One that is truncated is made anew. An empty one may
 * be a lock file, which would lock nothing without its name, so it keeps that while it is open. Any
 * other is removed now, because the handle would otherwise restart its idle time.
 */
static void open_dead(struct store *store, struct node *node, int flags)
{
    const bool has_directory = !expire_is_gone(store, node_parent(node));

    if (has_directory && flags & O_TRUNC)
        revive(store, node);
    else if (!has_directory || !lifetime_spares_if_open(node))
        node_remove_or_free(store, node, EXPIRED_LAZY);
}

static store_handle handle_for(const struct node *node, int flags)
{
    const int access = flags & O_ACCMODE;
    const bool takes_over = node->unopened && (access != O_RDONLY || flags & O_CREAT);

    if (!takes_over && !(flags & O_TRUNC))
        return access == O_RDONLY ? 0 : HANDLE_WRITES;

    /*
     * Logs and databases are useful even after a failed write, so they must not count as streams. A
     * log is opened to append, and a database to read and write without truncating.
     */
    const bool streams = !(flags & O_APPEND) && (access == O_WRONLY || flags & O_TRUNC);
    return HANDLE_FILLS | HANDLE_WRITES | (streams ? HANDLE_STREAMS : 0);
}

/* A use that restarts an idle time moves the deadline, so it is reported as more than a use. */
static enum change change_by_use(const struct node *node)
{
    return lifetime_idle(node) == NEVER ? CHANGE_USE : CHANGE_RENEWAL;
}

static store_handle open_node(struct store *store, struct node *node, int flags, bool empties)
{
    const bool is_dead = node_links(node) && store_is_dead(store, node);
    const bool reads = (flags & O_ACCMODE) != O_WRONLY;
    const store_handle handle = handle_for(node, flags);
    const bool takes_over = node->unopened && handle & HANDLE_FILLS;
    const int64_t previous_ns = store_deadline(store, node);

    note_change(store, node, flags & O_TRUNC ? CHANGE_REFILL : change_by_use(node));
    node->was_joined = node->opens++ > 0;
    if (!node->was_joined)
        node->began_write_only = !reads;
    if (handle & HANDLE_FILLS) {
        node->fills++;
        node->unopened = false;
    } else if (reads && !runs_is_own_file(node)) {
        counters_of(store, node)->hits++;
    }

    if (is_dead) {
        open_dead(store, node, flags);
    } else if (!takes_over) {
        policy_notify(store, node, KEY_OPENED);
        if (flags & O_TRUNC)
            lifetime_begin_fill(store, node);
    }
    if (empties) {
        (void)file_truncate(store, node, 0); /* Shrinking cannot fail. */
        shortfall_clear(store, node);
    }
    /* The client may serve reads from its cache, so the open stands for them. */
    if (reads && !(flags & O_NOATIME))
        node->atime_ns = store->now.wall_ns;

    lifetime_announce(store, node, previous_ns);
    return handle;
}

/* Like store_open, but O_TRUNC only begins a fill, and empties the file only if `empties` too. */
static int open_file(struct store *store, struct node *node, int flags, bool empties,
                     store_handle *handle)
{
    int error = node->opens == STORE_MOST_OPENS ? -ENFILE : 0;

    store_hold(store, node);
    if (!error && (flags & O_TRUNC || store_is_dead(store, node)))
        error = lifetime_prepare(store, node, node_parent(node), NULL);
    if (!error)
        *handle = open_node(store, node, flags, empties);
    store_unhold(store, node);
    return error;
}

int store_open(struct store *store, struct node *node, int flags, store_handle *handle)
{
    return open_file(store, node, flags, flags & O_TRUNC, handle);
}

int store_open_aside(struct store *store, struct node *node, store_handle *handle,
                     struct node **aside)
{
    const struct node_spec spec = {.mode = S_IFREG};
    const uint64_t bytes = node_base_cost(spec.mode) + store->surcharge_bytes;

    store_hold(store, node);
    int error = evict_make_room(store, budget_of(store, node), bytes, true);
    *aside = error ? NULL : node_new(store, budget_of(store, node), &spec, 0);
    if (*aside) {
        error = open_file(store, node, O_WRONLY | O_TRUNC, false, handle);
        (*aside)->opens = (*aside)->fills = !error;
        store_unhold(store, *aside); /* After an error nothing keeps it, and this frees it. */
    } else if (!error) {
        error = -ENOMEM;
    }
    store_unhold(store, node);
    return error;
}

void store_close(struct store *store, struct node *node, store_handle handle)
{
    const uint64_t id = node->id;

    lifetime_lapse(store, node);
    if (handle & HANDLE_FILLS)
        node->fills--;
    node->unread &= (handle & HANDLE_WRITES) != 0;
    lifetime_close(store, node);
    note_change(store, node, handle & HANDLE_FILLS ? CHANGE_METADATA : change_by_use(node));
    if (node_links(node) && node->cut_off && !node->fills)
        node_remove_or_free(store, node, CUT_OFF);
    else if (node_links(node) && node->staged && node->opens == 1)
        node_remove_or_free(store, node, ABANDONED);
    else if (handle & HANDLE_WRITES || (node->opens == 1 && !node->unopened))
        file_announce(store, node);

    node->opens--;
    node_reindex_or_free(store, node);
    store_find(store, id); /* This removes the key if only the handle kept it alive. */
}
