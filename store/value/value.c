#include "store/value/value.h"

#include <utlist.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/value/extents.h"

/* How many extents one step frees or moves: about a millisecond's work at most. */
#define STEP_EXTENTS 128

/* Wiping less than this at once takes no longer than putting it off would. */
#define LEAST_DISCARDED_BYTES 16384

static size_t length_of(struct range range)
{
    return (size_t)(range.end - range.start);
}

static uint64_t window_of(uint64_t offset)
{
    return offset - offset % VALUE_WINDOW;
}

static void set_size(struct value *value, uint64_t size)
{
    value->size = size & INT64_MAX;
}

/* An extent as those who only read see it. To them, a small value is a table of one. */
struct span {
    struct range range;
    char *data;
    struct extent *extent; /* null unless it is in a table */
};

/* Past the last extent there is a span with no data, beyond any offset. */
static struct span span_of(struct extent *extent)
{
    if (!extent)
        return (struct span){.range = {UINT64_MAX, UINT64_MAX}};
    return (struct span){extent->range, extent->data, extent};
}

static struct span first_ending_after(const struct value *value, uint64_t offset)
{
    if (value->has_table)
        return span_of(extents_first_ending_after(value->table, offset));
    if (offset < value->size)
        return (struct span){.range = {0, value->size}, .data = value->data};
    return span_of(NULL);
}

static struct span span_after(const struct span *span)
{
    return span_of(span->extent ? extents_next(span->extent) : NULL);
}

size_t value_chunk_count(const struct value *value)
{
    return value->has_table ? value->table->count : value->size > 0;
}

/* What a table of so many extents costs, without their data. */
static uint64_t table_cost(uint64_t count)
{
    return allocation_cost(sizeof(struct extent_table)) +
           count * allocation_cost(sizeof(struct extent));
}

uint64_t value_data_cost(const struct value *value)
{
    return value->has_table ? value->table->data_cost : allocation_cost(value->size);
}

uint64_t value_cost(const struct value *value)
{
    return value_data_cost(value) + (value->has_table ? table_cost(value->table->count) : 0);
}

/* What writing the part of a range that lies in its first window takes. */
struct step {
    struct range piece;
    struct span old;    /* the window's extent, or else the next */
    size_t old_length;  /* of the window's extent, or 0 */
    struct range whole; /* what that must cover */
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

static bool stays_small(const struct value *value, uint64_t offset, const char *data,
                        uint64_t length)
{
    return !value->has_table && offset <= value->size &&
           offset + length <= (data ? VALUE_WINDOW : value_size(value));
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
    return growth + table_cost(count) - (value_cost(value) - value_data_cost(value));
}

uint64_t value_truncate_growth(const struct value *value, uint64_t size)
{
    return !value->has_table && size > value->size ? table_cost(value_chunk_count(value)) : 0;
}

static bool ensure_table(struct value *value)
{
    if (value->has_table)
        return true;
    struct extent_table *table = calloc(1, sizeof *table);
    if (!table)
        return false;
    if (value->size > 0 && !extents_add(table, (struct range){0, value->size}, value->data)) {
        free(table);
        return false;
    }
    table->data_cost = value_data_cost(value);
    value->table = table;
    value->has_table = true;
    return true;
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
    uint64_t done = 0;

    if (length > 0 && stays_small(value, offset, data, length))
        return write_small(value, offset, data, length);

    while (done < length && ensure_table(value)) {
        const struct step step = plan_step(value, offset + done, offset + length);
        struct extent *extent = step.old_length ? widen_extent(step.old.extent, step.whole)
                                                : add_extent(value->table, step.whole, !data);
        if (!extent)
            break;
        value->table->data_cost += data_growth(&step);
        extents_unsave(value->table, extent);

        if (data) {
            memcpy(extent->data + (step.piece.start - step.whole.start), data + done,
                   length_of(step.piece));
            set_size(value, MAX(value_size(value), step.piece.end));
        }
        done += length_of(step.piece);
    }
    return done;
}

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

void value_punch(struct value *value, uint64_t start, uint64_t end)
{
    if (!value->has_table) {
        if (start < value->size)
            memset(value->data + start, 0, (size_t)(MIN(end, value_size(value)) - start));
        return;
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
            extents_unsave(table, extent);
            continue;
        }
        extents_remove(table, extent);
        if (next)
            extents_unsave(table, next);
    }
}

bool value_truncate(struct value *value, uint64_t size)
{
    if (size > value->size) { /* This keeps what fallocate reserved past the end. */
        if (!ensure_table(value))
            return false;
    } else if (!value->has_table) {
        value->data = shrunk(value->data, value->size, (size_t)size);
    } else {
        value_punch(value, size, UINT64_MAX);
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

void value_discard(struct value *value, struct discards *discards)
{
    if (value->has_table || (value->size >= LEAST_DISCARDED_BYTES && ensure_table(value)))
        LL_PREPEND2(discards->tables, value->table, next_discarded);
    else
        free_wiped(value->data);
    *value = (struct value){0};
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

size_t value_read(const struct value *value, uint64_t offset, size_t limit, const char **data)
{
    static char zeros[VALUE_WINDOW]; /* Not const, so that it takes no room in the program. */

    if (offset >= value->size)
        return 0;
    const struct span span = first_ending_after(value, offset);
    const bool is_hole = offset < span.range.start;
    const uint64_t end = is_hole ? MIN(offset + sizeof zeros, span.range.start) : span.range.end;

    if (is_hole)
        value->table->has_shown_holes = true;
    *data = is_hole ? zeros : span.data + (offset - span.range.start);
    return (size_t)MIN(MIN(end, value_size(value)) - offset, limit);
}

bool value_has_shown_holes(const struct value *value)
{
    return value->has_table && value->table->has_shown_holes;
}

uint64_t value_seek(const struct value *value, uint64_t offset, bool hole)
{
    struct span span = first_ending_after(value, offset);

    if (!hole)
        offset = MAX(offset, span.range.start);
    for (; hole && offset < value->size && span.range.start <= offset; span = span_after(&span))
        offset = span.range.end;
    return MIN(offset, value_size(value));
}

bool value_relocate(struct value *value, uint64_t *offset)
{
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

struct chunk value_only_chunk(const struct value *value)
{
    return (struct chunk){.length = value->size, .data = value->data};
}

bool value_take_unsaved(struct value *value, uint32_t round, struct chunk *chunk)
{
    const struct extent *extent = extents_take_unsaved(value->table, round);

    if (extent)
        *chunk = (struct chunk){extent->range.start, length_of(extent->range), extent->data,
                                window_after(extents_previous(extent))};
    return extent != NULL;
}

bool value_is_saved_at(const struct value *value, uint64_t offset)
{
    const struct extent *extent = first_ending_after(value, window_of(offset)).extent;
    return extent && extent->is_saved;
}

void value_unsave(struct value *value, uint32_t first_round)
{
    if (value->has_table)
        extents_unsave_since(value->table, first_round);
}
