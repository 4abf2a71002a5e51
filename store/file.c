/* Opening, writing and closing regular files. Fills begin and end here. */
#include <errno.h>
#include <fcntl.h>

#include "store/internal.h"

/* How much of a long range is allocated in one step, and what a step of either kind takes. */
#define STEP_BYTES (64 * VALUE_WINDOW)
#define STEP_NS    (500 * MICROSECOND)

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

/*
 * Frees a long range from its end, until what is left of it is one step's work. If it `shortens`
 * the file, the size comes down with each step, so that a reader between two turns finds no zeros.
 */
static int free_tail(struct store *store, struct node *node, uint64_t start, uint64_t end,
                     bool shortens)
{
    for (uint64_t tail; (tail = value_last_step(&node->value, start, end)) > start;) {
        if (turn_is_over(store))
            return -EAGAIN;
        const uint64_t old_cost = node_cost(node);

        if (shortens && tail < value_size(&node->value))
            (void)value_truncate(&node->value, tail); /* Shrinking cannot fail. */
        else
            value_punch(&node->value, tail, end);
        node_recharge(store, node, old_cost);
        note_change(store, node, CHANGE_VALUE);
        turn_spend(store, STEP_NS);
    }
    return 0;
}

int file_truncate(struct store *store, struct node *node, uint64_t size)
{
    int error = 0;

    if (size > value_size(&node->value))
        error = evict_make_room(store, value_truncate_growth(&node->value, size), true);
    else if (size > 0)
        error = free_tail(store, node, size, UINT64_MAX, true);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    if (size == 0)
        value_discard(&node->value, &store->discards);
    else if (!value_truncate(&node->value, size))
        return -ENOMEM;
    shortfall_note_truncation(store, node, size);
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

    /* A log appends, and a database is opened to read and write but is never truncated. */
    const bool streams = !(flags & O_APPEND) && (access == O_WRONLY || flags & O_TRUNC);
    return HANDLE_FILLS | HANDLE_WRITES | (streams ? HANDLE_STREAMS : 0);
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
        shortfall_clear(store, node);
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
static int make_room(struct store *store, struct node *node, const char *data, uint64_t offset,
                     uint64_t length)
{
    const struct value *value = &node->value;

    /* Do not walk a range that cannot fit whatever it holds already. */
    const uint64_t growth = length > store->settings.size_bytes
                                ? length
                                : value_write_growth(value, offset, data, length);
    const uint64_t data_bytes =
        MIN(value_cost(value) + growth, MAX(value_size(value), offset + length));

    store_hold(store, node);
    const int error = evict_make_room(store, growth, evict_allowed(store, data_bytes));
    store_unhold(store, node);
    return error;
}

/* Like value_write, for when there is room. */
static uint64_t put(struct store *store, struct node *node, const char *data, uint64_t offset,
                    uint64_t length)
{
    if (store->ledger)
        ledger_owe_write(store->ledger, &node->value, offset, length);
    const uint64_t old_cost = node_cost(node);
    const uint64_t done = value_write(&node->value, offset, data, length);
    node_recharge(store, node, old_cost);
    note_change(store, node, CHANGE_VALUE);
    return done;
}

static int check_range(off_t offset, uint64_t length)
{
    if (offset < 0)
        return -EINVAL;
    return length > (uint64_t)(INT64_MAX - offset) ? -EFBIG : 0;
}

/*
 * Whether a write that fails costs the file its life. Where nothing may be evicted, and for a
 * pinned file that is mapped, what was written stays as it would on a full disk.
 */
static bool must_be_whole(const struct store *store, const struct node *node, store_handle handle)
{
    if (store->settings.policy->scope == NO_KEYS)
        return false;
    return handle & HANDLE_WRITES_BACK ? !node->pinned : handle & HANDLE_STREAMS;
}

ssize_t store_write(struct store *store, struct node *node, store_handle handle, const char *data,
                    size_t length, off_t offset)
{
    const uint64_t start = (uint64_t)offset;
    int error = check_range(offset, length);
    if (error)
        return error;
    error = make_room(store, node, data, start, length);
    if (error == -EAGAIN)
        return error;

    const uint64_t done = error ? 0 : put(store, node, data, start, length);
    if (done > 0) {
        shortfall_note_write(store, node, start, start + done);
        note_modified(store, node);
        node_refile(store, node);
    }
    if (done < length && must_be_whole(store, node, handle))
        shortfall_add(store, node, start + done, start + length);
    if (done == 0 && length > 0)
        return error ? error : -ENOMEM;
    return (ssize_t)done;
}

/* Allocates a range, of which the first `*done` bytes are allocated already. */
static int reserve(struct store *store, struct node *node, uint64_t start, uint64_t length,
                   uint64_t *done)
{
    const int error = make_room(store, node, NULL, start + *done, length - *done);
    if (error)
        return error;

    while (*done < length) {
        if (turn_is_over(store))
            return -EAGAIN;
        const uint64_t offset = start + *done;
        const uint64_t step = MIN(length - *done, STEP_BYTES - offset % VALUE_WINDOW);

        if (put(store, node, NULL, offset, step) < step)
            return -ENOMEM;
        *done += step;
        turn_spend(store, STEP_NS);
    }
    return 0;
}

static int punch(struct store *store, struct node *node, uint64_t start, uint64_t end)
{
    const int error = free_tail(store, node, start, end, false);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    value_punch(&node->value, start, end);
    node_recharge(store, node, old_cost);
    return 0;
}

int store_allocate(struct store *store, struct node *node, store_handle handle, int mode,
                   off_t offset, off_t length, uint64_t *done)
{
    const bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    const uint64_t start = (uint64_t)offset;
    const uint64_t end = start + (uint64_t)length;

    if (!punches && mode != 0 && mode != FALLOC_FL_KEEP_SIZE)
        return -EOPNOTSUPP;
    int error = length > 0 ? check_range(offset, (uint64_t)length) : -EINVAL;
    if (error)
        return error;
    error = punches ? punch(store, node, start, end)
                    : reserve(store, node, start, (uint64_t)length, done);

    /* Its writer may well do without the reservation. If it gives up, nothing is no value. */
    if (error && error != -EAGAIN && value_size(&node->value) == 0 &&
        must_be_whole(store, node, handle))
        shortfall_add(store, node, 0, 0);
    if (error)
        return error;

    if (mode == 0 && end > value_size(&node->value))
        (void)file_truncate(store, node, end); /* It has its table already. */
    note_modified(store, node);
    node_refile(store, node);
    return 0;
}

void store_read(const struct node *node, uint64_t offset, size_t length, store_reader *take,
                void *context)
{
    /* A window can be a hole, its extent and another hole. */
    struct iovec parts[3 * (STORE_LARGEST_READ / VALUE_WINDOW + 2)];
    const char *data;
    int count = 0;

    assert(length <= STORE_LARGEST_READ);
    for (size_t done = 0, part;
         (part = value_read(&node->value, offset + done, length - done, &data)) > 0; done += part)
        parts[count++] = (struct iovec){(void *)data, part};
    take(context, parts, count);
}

uint64_t store_seek(const struct node *node, uint64_t offset, bool hole)
{
    return value_seek(&node->value, offset, hole);
}
