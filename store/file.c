/* Opening, writing and closing regular files. Fills begin and end here. */
#include <errno.h>
#include <fcntl.h>

#include "store/internal.h"

static void note_modified(struct store *store, struct node *node)
{
    node->mtime_ns = node->ctime_ns = store->now.wall_ns;
    node->changed = node->unread = true;
    note_change(store, node, CHANGE_VALUE);
    evict_note(store, node, KEY_MODIFIED);
}

void file_announce(struct store *store, struct node *node)
{
    if (!node->changed || node->fills)
        return;
    node->changed = false;
    event_for_node(store, CAUSE_SET, node);
}

int file_truncate(struct store *store, struct node *node, uint64_t size)
{
    const int error = evict_make_room(store, value_truncate_growth(&node->value, size), true);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    if (!value_truncate(&node->value, size))
        return -ENOMEM;
    node_recharge(store, node, old_cost);
    note_modified(store, node);
    return 0;
}

/* Others have seen the key die, so it comes back as a new one would. */
static void revive(struct store *store, struct node *node)
{
    event_for_node(store, CAUSE_EXPIRED, node);
    store->counters.expired_lazy++;
    if (node->has_extras) {
        const uint64_t old_cost = node_cost(node);
        attributes_free(node);
        note_change(store, node, CHANGE_ATTRIBUTES);
        node_recharge(store, node, old_cost);
    }
    node_note_birth(store, node);
    lifetime_begin(store, node);
    evict_note(store, node, KEY_CREATED);
}

/*
 * A dead key that is truncated is made again. An empty one may be a lock file, which would lock
 * nothing without its name, so it keeps that while it is open. Any other goes now, or the handle
 * would restart its idle time.
 */
static void open_dead(struct store *store, struct node *node, int flags)
{
    const bool has_place = !expire_is_gone(store, node_parent(node));

    if (has_place && flags & O_TRUNC)
        revive(store, node);
    else if (!has_place || !lifetime_spares_if_open(node))
        node_remove(store, node, EXPIRED_LAZY);
}

static store_handle handle_for(const struct node *node, int flags)
{
    const int access = flags & O_ACCMODE;
    const bool takes_over = node->unclaimed && (access != O_RDONLY || flags & O_CREAT);

    if (!takes_over && !(flags & O_TRUNC))
        return access == O_RDONLY ? 0 : HANDLE_WRITES;
    return HANDLE_FILLS | HANDLE_WRITES |
           (access == O_WRONLY && !(flags & O_APPEND) ? HANDLE_STREAMS : 0);
}

/* A use can wait to be saved, unless it keeps the key alive. */
static enum change change_by_use(const struct node *node)
{
    return lifetime_idle(node) == NEVER ? CHANGE_USE : CHANGE_RENEWAL;
}

static store_handle open_node(struct store *store, struct node *node, int flags)
{
    const bool is_dead = node_links(node) && store_is_dead(store, node);
    const bool reads = (flags & O_ACCMODE) != O_WRONLY;
    const store_handle handle = handle_for(node, flags);
    const bool takes_over = node->unclaimed && handle & HANDLE_FILLS;
    const int64_t previous_ns = store_deadline(store, node);

    note_change(store, node, flags & O_TRUNC ? CHANGE_REFILL : change_by_use(node));
    node->was_joined = node->opens++ > 0;
    if (!node->was_joined)
        node->began_write_only = !reads;
    if (handle & HANDLE_FILLS) {
        node->fills++;
        node->unclaimed = false;
    } else if (reads) {
        store->counters.hits++;
    }

    if (is_dead) {
        open_dead(store, node, flags);
    } else if (!takes_over) {
        evict_note(store, node, KEY_OPENED);
        if (flags & O_TRUNC)
            lifetime_begin_fill(store, node);
    }
    if (flags & O_TRUNC) {
        (void)file_truncate(store, node, 0); /* Shrinking cannot fail. */
        node->cut_off = false;
    }
    /* The client may serve reads from its cache, so the open stands for them. */
    if (reads && !(flags & O_NOATIME))
        node->atime_ns = store->now.wall_ns;

    lifetime_announce(store, node, previous_ns);
    return handle;
}

int store_open(struct store *store, struct node *node, int flags, store_handle *handle)
{
    int error = node->opens == STORE_MOST_OPENS ? -ENFILE : 0;

    store_hold(store, node);
    if (!error && (flags & O_TRUNC || store_is_dead(store, node)))
        error = lifetime_prepare(store, node, node_parent(node), NULL);
    if (!error)
        *handle = open_node(store, node, flags);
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
        node_remove(store, node, CUT_OFF);
    else if (node_links(node) && node->staged && node->opens == 1)
        node_remove(store, node, ABANDONED);
    else if (handle & HANDLE_WRITES || (node->opens == 1 && !node->unclaimed))
        file_announce(store, node);

    node->opens--;
    node_refile(store, node);
    store_find(store, id); /* Only the handle may have kept it alive. */
}

/* Makes room to write a range, within what one file is allowed to evict. */
static int make_room(struct store *store, struct node *node, store_handle handle, const char *data,
                     uint64_t offset, uint64_t length)
{
    const struct store_settings *settings = &store->settings;
    const struct value *value = &node->value;

    /* Do not walk a range that cannot fit whatever it holds already. */
    const uint64_t growth =
        length > settings->size_bytes ? length : value_write_growth(value, offset, data, length);
    const uint64_t data_bytes =
        MIN(value_cost(value) + growth, MAX(value_size(value), offset + length));

    store_hold(store, node);
    const int error = evict_make_room(store, growth, evict_allowed(store, data_bytes));
    store_unhold(store, node);

    if (error && handle & HANDLE_STREAMS && settings->policy->scope != NO_KEYS)
        node->cut_off = true;
    if (node->cut_off)
        note_change(store, node, CHANGE_METADATA);
    return error;
}

/* Like value_write, within the size limit. */
static int64_t put(struct store *store, struct node *node, store_handle handle, const char *data,
                   uint64_t length, off_t offset)
{
    if (offset < 0)
        return -EINVAL;
    if (length > (uint64_t)(INT64_MAX - offset))
        return -EFBIG;
    const int error = make_room(store, node, handle, data, (uint64_t)offset, length);
    if (error)
        return error;

    if (store->ledger)
        ledger_owe_write(store->ledger, &node->value, (uint64_t)offset, length);
    const uint64_t old_cost = node_cost(node);
    const uint64_t done = value_write(&node->value, (uint64_t)offset, data, length);
    node_recharge(store, node, old_cost);
    note_change(store, node, CHANGE_VALUE);
    return done == 0 && length > 0 ? -ENOMEM : (int64_t)done;
}

ssize_t store_write(struct store *store, struct node *node, store_handle handle, const char *data,
                    size_t length, off_t offset)
{
    const int64_t done = put(store, node, handle, data, length, offset);
    if (done > 0) {
        note_modified(store, node);
        node_refile(store, node);
    }
    return (ssize_t)done;
}

int store_allocate(struct store *store, struct node *node, store_handle handle, int mode,
                   off_t offset, off_t length)
{
    if (offset < 0 || length <= 0)
        return -EINVAL;
    const uint64_t end = (uint64_t)offset + (uint64_t)length;

    if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)) {
        const uint64_t old_cost = node_cost(node);
        value_punch(&node->value, (uint64_t)offset, end);
        node_recharge(store, node, old_cost);
    } else if (mode == 0 || mode == FALLOC_FL_KEEP_SIZE) {
        const int64_t done = put(store, node, handle, NULL, (uint64_t)length, offset);
        if (done < length)
            return done < 0 ? (int)done : -ENOMEM;
        if (mode == 0 && end > node->value.size)
            (void)file_truncate(store, node, end); /* It has its table already. */
    } else {
        return -EOPNOTSUPP;
    }
    note_modified(store, node);
    node_refile(store, node);
    return 0;
}
