/* Writing to a file: make room, write, charge, and record what could not be written. */
#include "store/file/write.h"

#include <errno.h>
#include <string.h>

#include "common/util.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/file/file.h"
#include "store/file/shortfall.h"
#include "store/state.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

/* The memory that one change to a value in a file may take, for its backing and its blocks. */
#define BACKED_CHANGE_BYTES 256

int write_check_range(off_t offset, uint64_t length)
{
    if (offset < 0)
        return -EINVAL;
    return length > (uint64_t)(INT64_MAX - offset) ? -EFBIG : 0;
}

bool write_is_backed(const struct store *store, const struct node *node, const char *data,
                     uint64_t offset, uint64_t length)
{
    return store->disk && value_needs_backing(&node->value, offset, data, length);
}

int write_make_backed_room(struct store *store, struct node *node, uint64_t end, uint64_t growth,
                           bool may_evict)
{
    const uint64_t memory_bytes =
        growth > 0 || !value_backing(&node->value) ? BACKED_CHANGE_BYTES : 0;
    int error = disk_admit(store, node, end);

    if (!error)
        error =
            evict_make_mixed_room(store, budget_of(store, node), growth, memory_bytes, may_evict);
    return error ? error : disk_fit_growth(store, node, growth);
}

int write_make_room(struct store *store, struct node *node, const char *data, uint64_t offset,
                    uint64_t length)
{
    const struct value *value = &node->value;
    struct budget *budget = budget_of(store, node);
    const bool is_backed = write_is_backed(store, node, data, offset, length);
    uint64_t growth = length;

    /* A range longer than the whole budget can never fit, so its exact growth is not worked out. */
    if (length <= budget_limit(budget))
        growth = is_backed ? value_backed_growth(value, offset, length)
                           : value_write_growth(value, offset, data, length);
    const uint64_t data_bytes =
        MIN(value_cost(value) + growth, MAX(value_size(value), offset + length));
    const bool may_evict = evict_allowed(budget, data_bytes);

    store_hold(store, node);
    const int error = is_backed
                          ? write_make_backed_room(store, node, offset + length, growth, may_evict)
                          : evict_make_room(store, budget, growth, may_evict);
    store_unhold(store, node);
    return error;
}

uint64_t write_range(struct store *store, struct node *node, const char *data, uint64_t offset,
                     uint64_t length)
{
    const uint64_t old_cost = node_cost(node);

    if (write_is_backed(store, node, data, offset, length)) {
        if (!value_back(&node->value, disk_backings(store), node->id))
            return 0;
    } else if (store->listener.writing) {
        store->listener.writing(store->listener.context, &node->value, offset, length);
    }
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
