/*
 * Giving a value's memory back: wiping it in steps once it has gone, and moving it for compaction.
 */
#include <stdlib.h>
#include <utlist.h>

#include "common/allocator.h"
#include "store/value/extents.h"
#include "store/value/layout.h"
#include "store/value/value.h"

/* Wiping less than this at once takes no longer than putting it off would. */
#define LEAST_DISCARDED_BYTES 16384

void value_discard(struct value *value, struct discards *discards)
{
    if (value_backing(value))
        backing_discard(value_backing(value));
    else if (value->has_table ||
             (value->size >= LEAST_DISCARDED_BYTES && value_ensure_table(value)))
        LL_PREPEND2(discards->tables, value->table, next_discarded);
    else
        free_wiped(value->data);
    *value = (struct value){0};
}

bool discards_are_empty(const struct discards *discards)
{
    return !discards->tables;
}

bool discards_wipe_next(struct discards *discards)
{
    struct extent_table *table = discards->tables;
    if (!table)
        return false;

    /* Nobody will search the tree again, so only the list is kept up. */
    struct extent *extent = table->list;
    if (extent) {
        table->list = extent->next;
        free_wiped(extent->data);
        free(extent);
    }
    if (!table->list) {
        discards->tables = table->next_discarded;
        free(table);
    }
    return true;
}

bool value_relocate(struct value *value, uint64_t *offset)
{
    if (value_backing(value)) {
        backing_relocate(value);
        return true;
    }
    if (!value->has_table) {
        value->data = relocated(value->data, (size_t)value->size);
        return true;
    }
    if (*offset == 0)
        value->table = relocated(value->table, sizeof *value->table);

    struct extent *extent = extents_first_ending_after(value->table, *offset);
    for (int moves = 0; extent && moves < STEP_EXTENTS; moves++, extent = extents_next(extent)) {
        extent = extents_relocate(value->table, extent);
        extent->data = relocated(extent->data, length_of(extent->range));
        *offset = extent->range.end;
    }
    return !extent;
}
