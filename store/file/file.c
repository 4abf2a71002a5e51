/* Reading a file's value, reporting its changes, and freeing it. */
#include "store/file/file.h"

#include <assert.h>

#include "common/util.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/file/shortfall.h"
#include "store/state.h"
#include "store/tree/tree.h"
#include "store/value/chunks.h"
#include "store/value/value.h"

/* How long freeing a value takes. A larger one is wiped later, in steps, so there is a ceiling. */
#define BYTES_FREED_PER_NS 8
#define MOST_VALUE_NS      50000

void file_note_modified(struct store *store, struct node *node)
{
    node->mtime_ns = node->ctime_ns = store->now.wall_ns;
    node->changed = node->unread = true;
    note_change(store, node, CHANGE_VALUE);
    policy_notify(store, node, KEY_MODIFIED);
    unit_note_change(store, node);
}

void file_announce(struct store *store, struct node *node)
{
    if (!node->changed || node->fills)
        return;
    node->changed = false;
    event_for_node(store, CAUSE_SET, node);
}

static_assert(STORE_LARGEST_READ <= VALUE_LARGEST_READ, "a read is one call of value_read");

int store_read(const struct node *node, uint64_t offset, size_t length, store_reader *take,
               void *context)
{
    struct backing *backing = value_backing(&node->value);

    if (backing)
        return disk_read_now(backing, offset, length, take, context);
    value_read(&node->value, offset, length, take, context);
    return 0;
}

uint64_t store_seek(const struct node *node, uint64_t offset, bool hole)
{
    return value_seek(&node->value, offset, hole);
}

/* Gives an open file another's value, which a copy elsewhere has seen nothing of. */
static void put_value(struct store *store, struct node *node, struct value value)
{
    const uint64_t old_cost = node_cost(node);

    node->value = value;
    value_mark_all_dirty(&node->value);
    if (value_backing(&value))
        value_backing(&value)->owner_id = node->id;
    node_recharge(store, node, old_cost);
    file_note_modified(store, node);
    node_reindex_or_free(store, node);
}

void store_swap_values(struct store *store, struct node *first, struct node *second)
{
    const struct value of_first = first->value;

    shortfall_swap(store, first, second);
    put_value(store, first, second->value);
    put_value(store, second, of_first);

    /* One of them may have been renamed into another budget since the two were opened. */
    budget_note_overdraft(store, budget_of(store, first));
    budget_note_overdraft(store, budget_of(store, second));
}

void file_free_value(struct store *store, struct node *node)
{
    struct backing *backing = value_backing(&node->value);
    const uint64_t freeing_ns = backing ? 0 : value_data_cost(&node->value) / BYTES_FREED_PER_NS;

    /* Nobody will miss a key that the store removed, so its file need not wait for a commit. */
    if (backing && node->died)
        backing_condemn(backing);
    shortfall_clear(store, node);
    turn_spend(store, (int64_t)MIN(freeing_ns, MOST_VALUE_NS));
    value_discard(&node->value, &store->files.discards);
}

bool store_needs_wiping(const struct store *store)
{
    return !discards_are_empty(&store->files.discards);
}

bool store_wipe_next(struct store *store)
{
    return discards_wipe_next(&store->files.discards);
}
