/* Changing a value's size, and punching holes in it. */
#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/value/chunks.h"
#include "store/value/extents.h"
#include "store/value/layout.h"
#include "store/value/value.h"

/* Shrinks an allocation, and frees one that is left with nothing. */
static char *shrunk(char *data, size_t old_length, size_t length)
{
    if (length > 0)
        return realloc_wiped(data, old_length, length) ?: data;
    free_wiped(data);
    return NULL;
}

/* Takes `hole` out of an extent that it overlaps. */
static void cut_extent(struct extent *extent, struct range hole)
{
    struct range *range = &extent->range;
    const size_t length = length_of(*range);
    const size_t before = (size_t)(MAX(hole.start, range->start) - range->start);
    const size_t after = (size_t)(range->end - MIN(hole.end, range->end));

    if (before > 0 && after > 0) {
        memset(extent->data + before, 0, length - before - after);
        return;
    }
    if (after > 0) {
        memmove(extent->data, extent->data + length - after, after);
        range->start = hole.end;
    }
    range->end = range->start + before + after;
    extent->data = shrunk(extent->data, length, before + after);
}

bool value_punch(struct value *value, uint64_t start, uint64_t end)
{
    if (value_backing(value))
        return backing_punch(value_backing(value), (struct range){start, end});
    if (!value->has_table) {
        if (start < value->size)
            memset(value->data + start, 0, (size_t)(MIN(end, value_size(value)) - start));
        return true;
    }

    struct extent_table *table = value->table;
    struct extent *next = extents_first_ending_after(table, start);
    while (next && next->range.start < end) {
        struct extent *extent = next;

        next = extents_next(extent);
        table->data_cost -= allocation_cost(length_of(extent->range));
        cut_extent(extent, (struct range){start, end});
        table->data_cost += allocation_cost(length_of(extent->range));
        if (extent->data) {
            extents_mark_dirty(table, extent);
            continue;
        }
        extents_remove_and_free(table, extent);
        if (next) /* Its gap has grown, which is how a copy learns that this chunk has gone. */
            extents_mark_dirty(table, next);
    }
    return true;
}

uint64_t value_truncate_growth(const struct value *value, uint64_t size)
{
    return !value->has_table && size > value->size ? value_table_cost(value_chunk_count(value)) : 0;
}

bool value_truncate(struct value *value, uint64_t size)
{
    if (value_backing(value)) {
        if (!backing_resize(value_backing(value), size))
            return false;
    } else if (size > value->size) { /* This keeps what fallocate reserved past the end. */
        if (!value_ensure_table(value))
            return false;
    } else if (!value->has_table) {
        value->data = shrunk(value->data, value->size, (size_t)size);
    } else {
        (void)value_punch(value, size, UINT64_MAX);
        if (size == 0) {
            free(value->table);
            *value = (struct value){0};
        }
    }
    set_size(value, size);
    return true;
}

uint64_t value_last_step(const struct value *value, uint64_t start, uint64_t end)
{
    const struct extent *extent =
        value->has_table ? extents_last_starting_before(value->table, end) : NULL;

    for (int count = 1; extent && extent->range.start > start; count++) {
        if (count == STEP_EXTENTS)
            return extent->range.start;
        extent = extents_previous(extent);
    }
    return start;
}
