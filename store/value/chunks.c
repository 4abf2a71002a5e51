#include "store/value/chunks.h"

#include <assert.h>

#include "store/value/extents.h"
#include "store/value/layout.h"
#include "store/value/value.h"

size_t value_chunk_count(const struct value *value)
{
    if (value_backing(value))
        return 0;
    return value->has_table ? value->table->count : value->size > 0;
}

/* The offset of the window after the extent's, or 0 if it is null. */
static uint64_t window_after(const struct extent *extent)
{
    return extent ? window_of(extent->range.start) + VALUE_WINDOW : 0;
}

uint64_t value_chunks_end(const struct value *value)
{
    if (!value->has_table)
        return value->size > 0 ? VALUE_WINDOW : 0;
    return window_after(extents_last_starting_before(value->table, UINT64_MAX));
}

bool value_tracks_chunks(const struct value *value)
{
    return value->has_table;
}

void value_read_whole(const struct value *value, chunk_reader *take, void *context)
{
    assert(!value->has_table && !value_backing(value));
    take(context, &(struct chunk){.length = value->size, .data = value->data});
}

bool value_take_dirty(struct value *value, chunk_reader *take, void *context)
{
    const struct extent *extent = value->has_table ? extents_take_dirty(value->table) : NULL;

    if (extent && take)
        take(context, &(struct chunk){extent->range.start, length_of(extent->range), extent->data,
                                      window_after(extents_previous(extent))});
    return extent != NULL;
}

bool value_is_clean_at(const struct value *value, uint64_t offset)
{
    const struct extent *extent = first_ending_after(value, window_of(offset)).extent;
    return extent && extent->is_clean;
}

void value_checkpoint(struct value *value)
{
    if (value->has_table)
        value->table->checkpoint = value->table->first_dirty;
}

void value_roll_back(struct value *value)
{
    if (value->has_table)
        value->table->first_dirty = value->table->checkpoint;
}

void value_mark_all_dirty(struct value *value)
{
    if (value->has_table)
        value->table->first_dirty = value->table->checkpoint = value->table->list;
}
