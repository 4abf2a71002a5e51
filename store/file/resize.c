/* truncate and fallocate. A long range is allocated or freed in steps, over several turns. */
#include <errno.h>
#include <fcntl.h>

#include "common/util.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/file/file.h"
#include "store/file/shortfall.h"
#include "store/file/write.h"
#include "store/state.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

/* How much of a long range is allocated in one step, and how long any step takes. */
#define STEP_BYTES (64 * VALUE_WINDOW)
#define STEP_NS    (500 * MICROSECOND)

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

        /* Only a value in memory takes steps, and shrinking that cannot fail. */
        if (shortens && tail < value_size(&node->value))
            (void)value_truncate(&node->value, tail);
        else
            (void)value_punch(&node->value, tail, end);
        node_recharge(store, node, old_cost);
        note_change(store, node, CHANGE_VALUE);
        turn_spend(store, STEP_NS);
    }
    return 0;
}

/* Growing leaves a hole, which under disk= only a value in a file can have. */
static int prepare_growth(struct store *store, struct node *node, uint64_t size)
{
    struct value *value = &node->value;

    if (!store->disk)
        return evict_make_room(store, budget_of(store, node), value_truncate_growth(value, size),
                               true);
    const int error =
        write_make_backed_room(store, node, size, value_backed_growth(value, 0, 0), true);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    if (!value_back(value, disk_backings(store), node->id))
        return -ENOMEM;
    node_recharge(store, node, old_cost);
    note_change(store, node, CHANGE_VALUE);
    return 0;
}

int file_truncate(struct store *store, struct node *node, uint64_t size)
{
    const bool grows = size > value_size(&node->value);
    int error = 0;

    if (grows)
        error = prepare_growth(store, node, size);
    else if (size > 0)
        error = free_tail(store, node, size, UINT64_MAX, true);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    if (size == 0)
        value_discard(&node->value, &store->files.discards);
    else if (!value_truncate(&node->value, size))
        return -ENOMEM;
    if (grows)
        shortfall_note_growth(store, node);
    shortfall_note_truncation(store, node, size);
    node_recharge(store, node, old_cost);
    file_note_modified(store, node);
    return 0;
}

/* Allocates a range, of which the first `*done` bytes are allocated already. */
static int reserve(struct store *store, struct node *node, uint64_t start, uint64_t length,
                   uint64_t *done)
{
    const int error = write_make_room(store, node, NULL, start + *done, length - *done);
    if (error)
        return error;

    while (*done < length) {
        if (turn_is_over(store))
            return -EAGAIN;
        const uint64_t offset = start + *done;
        /* For a value in a file it is only bookkeeping, which is quick at any length. */
        const uint64_t step =
            store->disk ? length - *done : MIN(length - *done, STEP_BYTES - offset % VALUE_WINDOW);

        if (write_range(store, node, NULL, offset, step) < step)
            return -ENOMEM;
        *done += step;
        turn_spend(store, store->disk ? 0 : STEP_NS);
    }
    return 0;
}

static int punch(struct store *store, struct node *node, uint64_t start, uint64_t end)
{
    if (store->disk && !disk_can_punch(store->disk))
        return -EOPNOTSUPP;
    /* A hole in a file is an edit like any other, and so waits while the disk is behind. */
    int error = value_backing(&node->value) ? disk_admit(store, node, 0) : 0;
    if (!error)
        error = free_tail(store, node, start, end, false);
    if (error)
        return error;

    const uint64_t old_cost = node_cost(node);
    if (!value_punch(&node->value, start, end))
        return -ENOMEM;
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
    int error = length > 0 ? write_check_range(offset, (uint64_t)length) : -EINVAL;
    if (error)
        return error;
    error = punches ? punch(store, node, start, end)
                    : reserve(store, node, start, (uint64_t)length, done);

    /*
     * A writer often carries on without the reservation, and whatever it adds to the file then
     * mends the value. But if it gives up, the empty file must not be left to pass for a value.
     */
    if (error && error != -EAGAIN && value_size(&node->value) == 0 &&
        write_must_be_whole(store, node, handle))
        shortfall_add(store, node, 0, 0);
    if (error)
        return error;

    if (!punches)
        shortfall_note_growth(store, node);
    if (mode == 0 && end > value_size(&node->value) &&
        (error = file_truncate(store, node, end)) != 0)
        return error;
    file_note_modified(store, node);
    node_reindex_or_free(store, node);
    return 0;
}
