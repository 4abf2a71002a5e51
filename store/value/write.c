/* Writing to a value, and predicting what that will cost. Both go a window at a time. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/value/chunks.h"
#include "store/value/extents.h"
#include "store/value/layout.h"
#include "store/value/value.h"

/* The plan for writing the part of a range that lies in its first window. */
struct step {
    struct range piece;
    struct span old;    /* the window's extent, or else the next */
    size_t old_length;  /* of the window's extent, or 0 */
    struct range whole; /* what the window's extent must cover afterwards */
};

static struct step plan_step(const struct value *value, uint64_t start, uint64_t end)
{
    const uint64_t window = window_of(start);
    const struct range piece = {start, MIN(end, window + VALUE_WINDOW)};
    const struct span old = first_ending_after(value, window);
    const struct range whole = {MIN(piece.start, old.range.start), MAX(piece.end, old.range.end)};

    if (old.range.start >= window + VALUE_WINDOW)
        return (struct step){piece, old, 0, piece};
    return (struct step){piece, old, length_of(old.range), whole};
}

static uint64_t data_growth(const struct step *step)
{
    return allocation_cost(length_of(step->whole)) - allocation_cost(step->old_length);
}

uint64_t value_write_growth(const struct value *value, uint64_t offset, const char *data,
                            uint64_t length)
{
    const bool needs_table = length > 0 && !stays_small(value, offset, data, length);
    uint64_t count = value_chunk_count(value);
    uint64_t growth = 0;

    for (const uint64_t end = offset + length; offset < end;) {
        const struct step step = plan_step(value, offset, end);
        /* Whole windows that are empty all cost the same, so a run of them is one step. */
        const bool starts_run = !step.old_length && length_of(step.piece) == VALUE_WINDOW;
        const uint64_t windows =
            starts_run ? (MIN(end, step.old.range.start) - offset) / VALUE_WINDOW : 1;

        growth += windows * data_growth(&step);
        count += step.old_length ? 0 : windows;
        offset += windows * length_of(step.piece);
    }
    if (!needs_table)
        return growth;
    return growth + value_table_cost(count) - (value_cost(value) - value_data_cost(value));
}

/* Returns null if memory ran out. */
static struct extent *add_extent(struct extent_table *table, struct range range, bool zeroed)
{
    assert(length_of(range) > 0);
    char *data = zeroed ? calloc(1, length_of(range)) : malloc(length_of(range));
    struct extent *extent = data ? extents_add(table, range, data) : NULL;

    if (!extent)
        free(data);
    return extent;
}

/* Grows an extent to `whole`, with zeros, and returns it. Returns null if memory ran out. */
static struct extent *widen_extent(struct extent *extent, struct range whole)
{
    assert(extent);
    const size_t old_length = length_of(extent->range);
    const size_t lead = (size_t)(extent->range.start - whole.start);
    if (length_of(whole) == old_length)
        return extent;

    char *data = realloc_wiped(extent->data, old_length, length_of(whole));
    if (!data)
        return NULL;
    if (lead > 0) {
        memmove(data + lead, data, old_length);
        memset(data, 0, lead);
    }
    memset(data + lead + old_length, 0, length_of(whole) - lead - old_length);
    extent->range = whole;
    extent->data = data;
    return extent;
}

static uint64_t write_small(struct value *value, uint64_t offset, const char *data, uint64_t length)
{
    if (offset + length > value->size) {
        char *larger = realloc_wiped(value->data, value->size, (size_t)(offset + length));
        if (!larger)
            return 0;
        value->data = larger;
        set_size(value, offset + length);
    }
    if (data)
        memcpy(value->data + offset, data, (size_t)length);
    return length;
}

uint64_t value_write(struct value *value, uint64_t offset, const char *data, uint64_t length)
{
    struct backing *backing = value_backing(value);
    uint64_t done = 0;

    if (backing) {
        if (length == 0 || !backing_write(backing, (struct range){offset, offset + length}, data))
            return 0;
        set_size(value, backing->size);
        return length;
    }
    if (length > 0 && stays_small(value, offset, data, length))
        return write_small(value, offset, data, length);

    while (done < length && value_ensure_table(value)) {
        const struct step step = plan_step(value, offset + done, offset + length);
        struct extent *extent = step.old_length ? widen_extent(step.old.extent, step.whole)
                                                : add_extent(value->table, step.whole, !data);
        if (!extent)
            break;
        value->table->data_cost += data_growth(&step);
        extents_mark_dirty(value->table, extent);

        if (data) {
            memcpy(extent->data + (step.piece.start - step.whole.start), data + done,
                   length_of(step.piece));
            set_size(value, MAX(value_size(value), step.piece.end));
        }
        done += length_of(step.piece);
    }
    return done;
}
