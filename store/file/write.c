/* Writing to a file: make room, write, charge, and record what could not be written. */
#include "store/file/write.h"

#include <errno.h>
#include <string.h>

#include "common/util.h"
#include "store/eviction/eviction.h"
#include "store/file/file.h"
#include "store/file/shortfall.h"
#include "store/state.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

int write_check_range(off_t offset, uint64_t length)
{
    if (offset < 0)
        return -EINVAL;
    return length > (uint64_t)(INT64_MAX - offset) ? -EFBIG : 0;
}

int write_make_room(struct store *store, struct node *node, const char *data, uint64_t offset,
                    uint64_t length)
{
    const struct value *value = &node->value;
    struct budget *budget = budget_of(store, node);

    /* A range longer than the whole budget can never fit, so its exact growth is not worked out. */
    const uint64_t growth =
        length > budget_limit(budget) ? length : value_write_growth(value, offset, data, length);
    const uint64_t data_bytes =
        MIN(value_cost(value) + growth, MAX(value_size(value), offset + length));

    store_hold(store, node);
    const int error = evict_make_room(store, budget, growth, evict_allowed(budget, data_bytes));
    store_unhold(store, node);
    return error;
}

uint64_t write_range(struct store *store, struct node *node, const char *data, uint64_t offset,
                     uint64_t length)
{
    if (store->listener.writing)
        store->listener.writing(store->listener.context, &node->value, offset, length);
    const uint64_t old_cost = node_cost(node);
    const uint64_t done = value_write(&node->value, offset, data, length);
    node_recharge(store, node, old_cost);
    note_change(store, node, CHANGE_VALUE);
    return done;
}

bool write_must_be_whole(struct store *store, const struct node *node, store_handle handle)
{
    if (budget_policy(budget_of(store, node))->scope == NO_KEYS)
        return false;
    if (handle & HANDLE_WRITES_BACK)
        return !node->pinned;
    return handle & HANDLE_STREAMS;
}

ssize_t store_write(struct store *store, struct node *node, store_handle handle, const char *data,
                    size_t length, off_t offset)
{
    const uint64_t start = (uint64_t)offset;
    int error = write_check_range(offset, length);
    if (error)
        return error;
    error = write_make_room(store, node, data, start, length);
    if (error == -EAGAIN)
        return error;

    const uint64_t done = error ? 0 : write_range(store, node, data, start, length);
    if (done > 0) {
        shortfall_note_write(store, node, start, start + done);
        file_note_modified(store, node);
        node_reindex_or_free(store, node);
    }
    if (done < length && write_must_be_whole(store, node, handle))
        shortfall_add(store, node, start + done, start + length);
    if (done == 0 && length > 0)
        return error ? error : -ENOMEM;
    return (ssize_t)done;
}

bool file_write_target(struct store *store, struct node *link, const char *target)
{
    const uint64_t old_cost = node_cost(link);
    const bool is_whole = value_write(&link->value, 0, target, strlen(target)) == strlen(target);

    node_recharge(store, link, old_cost);
    return is_whole;
}
