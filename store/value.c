#include "store/value.h"

#include <assert.h>

#include "store/allocator.h"
#include "store/util.h"

/* Bytes from `start` up to, but not including, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};

struct extent {
    struct range range;
    char *data;
    uint32_t saved_in; /* the round that saved it and the hole before it, or 0 */
};

struct extent_table {
    uint64_t data_cost;
    size_t count;
    size_t saved_count; /* The first so many are all saved. */
    bool has_shown_holes;
    struct extent extents[]; /* in order */
};

static size_t length_of(struct range range)
{
    return (size_t)(range.end - range.start);
}

static void set_size(struct value *value, uint64_t size)
{
    value->size = size & INT64_MAX;
}

/* To what only reads, a small value is a table of one. */
static size_t count_of(const struct value *value)
{
    return value->has_table ? value->table->count : value->size > 0;
}

/* Past the last there is an extent with no data, beyond any offset. */
static struct extent extent_at(const struct value *value, size_t index)
{
    if (index >= count_of(value))
        return (struct extent){.range = {UINT64_MAX, UINT64_MAX}};
    return value->has_table ? value->table->extents[index]
                            : (struct extent){.range = {0, value->size}, .data = value->data};
}

/* The table grows by doubling, so its capacity follows from the count. */
static size_t table_bytes(size_t count)
{
    const size_t capacity = count <= 1 ? 1 : (size_t)1 << (64 - __builtin_clzll(count - 1));
    return sizeof(struct extent_table) + capacity * sizeof(struct extent);
}

static uint64_t table_cost(const struct value *value)
{
    return value->has_table ? allocation_cost(table_bytes(value->table->count)) : 0;
}

uint64_t value_data_cost(const struct value *value)
{
    return value->has_table ? value->table->data_cost : allocation_cost(value->size);
}

uint64_t value_cost(const struct value *value)
{
    return value_data_cost(value) + table_cost(value);
}

static size_t first_ending_after(const struct value *value, uint64_t offset)
{
    size_t low = 0;
    size_t high = count_of(value);

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (extent_at(value, middle).range.end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* What writing the part of a range that lies in its first window takes. */
struct step {
    struct range piece;
    size_t index;       /* where the window's extent is or belongs */
    size_t old_length;  /* of that extent, or 0 */
    struct range whole; /* what it must cover */
};

static struct step plan_step(const struct value *value, uint64_t start, uint64_t end)
{
    const uint64_t window = start / VALUE_WINDOW * VALUE_WINDOW;
    const struct range piece = {start, MIN(end, window + VALUE_WINDOW)};
    const size_t index = first_ending_after(value, window);
    const struct range old = extent_at(value, index).range;

    if (old.start >= window + VALUE_WINDOW)
        return (struct step){piece, index, 0, piece};
    return (struct step){
        piece, index, length_of(old), {MIN(piece.start, old.start), MAX(piece.end, old.end)}};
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
    size_t count = count_of(value);
    uint64_t growth = 0;

    for (const uint64_t end = offset + length; offset < end;) {
        const struct step step = plan_step(value, offset, end);
        growth += allocation_cost(length_of(step.whole)) - allocation_cost(step.old_length);
        count += step.old_length == 0;
        offset = step.piece.end;
    }
    return growth + (needs_table ? allocation_cost(table_bytes(count)) - table_cost(value) : 0);
}

uint64_t value_truncate_growth(const struct value *value, uint64_t size)
{
    return !value->has_table && size > value->size ? allocation_cost(table_bytes(1)) : 0;
}

static bool ensure_table(struct value *value)
{
    if (value->has_table)
        return true;
    struct extent_table *table = malloc(table_bytes(1));
    if (!table)
        return false;
    table->data_cost = value_data_cost(value);
    table->count = count_of(value);
    table->saved_count = 0;
    table->has_shown_holes = false;
    table->extents[0] = extent_at(value, 0);
    value->table = table;
    value->has_table = true;
    return true;
}

/* Sets the count, keeping the extents below it. Only growing can fail. */
static bool resize_table(struct value *value, size_t count)
{
    if (table_bytes(count) != table_bytes(value->table->count)) {
        struct extent_table *table = realloc(value->table, table_bytes(count));
        if (!table && count > value->table->count)
            return false;
        value->table = table ?: value->table;
    }
    value->table->count = count;
    return true;
}

static bool insert_extent(struct value *value, const struct step *step, bool zeroed)
{
    const size_t length = length_of(step->whole);

    assert(length > 0);
    char *data = zeroed ? calloc(1, length) : malloc(length);
    if (!data || !resize_table(value, value->table->count + 1)) {
        free(data);
        return false;
    }
    struct extent *extent = &value->table->extents[step->index];
    memmove(extent + 1, extent, (value->table->count - 1 - step->index) * sizeof *extent);
    *extent = (struct extent){.range = step->whole, .data = data};
    return true;
}

/* Grows an extent to `whole`, with zeros. */
static bool widen_extent(struct extent *extent, struct range whole)
{
    const size_t old_length = length_of(extent->range);
    const size_t lead = (size_t)(extent->range.start - whole.start);
    if (length_of(whole) == old_length)
        return true;

    char *data = realloc(extent->data, length_of(whole));
    if (!data)
        return false;
    if (lead > 0) {
        memmove(data + lead, data, old_length);
        memset(data, 0, lead);
    }
    memset(data + lead + old_length, 0, length_of(whole) - lead - old_length);
    *extent = (struct extent){.range = whole, .data = data};
    return true;
}

static void unsave(struct extent_table *table, size_t index)
{
    if (index < table->count)
        table->extents[index].saved_in = 0;
    table->saved_count = MIN(table->saved_count, index);
}

static uint64_t write_small(struct value *value, uint64_t offset, const char *data, uint64_t length)
{
    if (offset + length > value->size) {
        char *larger = realloc(value->data, (size_t)(offset + length));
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
        if (step.old_length ? !widen_extent(&value->table->extents[step.index], step.whole)
                            : !insert_extent(value, &step, !data))
            break;
        value->table->data_cost +=
            allocation_cost(length_of(step.whole)) - allocation_cost(step.old_length);
        unsave(value->table, step.index);

        if (data) {
            memcpy(value->table->extents[step.index].data + (step.piece.start - step.whole.start),
                   data + done, length_of(step.piece));
            set_size(value, MAX(value_size(value), step.piece.end));
        }
        done += length_of(step.piece);
    }
    return done;
}

/* Shrinks an allocation, and frees one that is left with nothing. */
static char *shrunk(char *data, size_t length)
{
    if (length > 0)
        return realloc(data, length) ?: data;
    free(data);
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
    extent->data = shrunk(extent->data, before + after);
}

void value_punch(struct value *value, uint64_t start, uint64_t end)
{
    if (!value->has_table) {
        if (start < value->size)
            memset(value->data + start, 0, (size_t)(MIN(end, value_size(value)) - start));
        return;
    }

    struct extent_table *table = value->table;
    size_t next = first_ending_after(value, start);
    size_t kept = next;
    for (; next < table->count && table->extents[next].range.start < end; next++) {
        unsave(table, next);
        struct extent extent = table->extents[next];

        table->data_cost -= allocation_cost(length_of(extent.range));
        cut_extent(&extent, (struct range){start, end});
        table->data_cost += allocation_cost(length_of(extent.range));
        if (extent.data)
            table->extents[kept++] = extent;
    }
    if (kept < next)
        unsave(table, next);
    memmove(&table->extents[kept], &table->extents[next],
            (table->count - next) * sizeof(struct extent));
    resize_table(value, table->count - (next - kept));
}

bool value_truncate(struct value *value, uint64_t size)
{
    if (size > value->size) { /* This keeps what fallocate reserved past the end. */
        if (!ensure_table(value))
            return false;
    } else if (!value->has_table) {
        value->data = shrunk(value->data, (size_t)size);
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

size_t value_read(const struct value *value, uint64_t offset, size_t limit, const char **data)
{
    static char zeros[VALUE_WINDOW]; /* Not const, so that it takes no room in the program. */

    if (offset >= value->size)
        return 0;
    const struct extent extent = extent_at(value, first_ending_after(value, offset));
    const bool is_hole = offset < extent.range.start;
    const uint64_t end =
        is_hole ? MIN(offset + sizeof zeros, extent.range.start) : extent.range.end;

    if (is_hole)
        value->table->has_shown_holes = true;
    *data = is_hole ? zeros : extent.data + (offset - extent.range.start);
    return (size_t)MIN(MIN(end, value_size(value)) - offset, limit);
}

bool value_has_shown_holes(const struct value *value)
{
    return value->has_table && value->table->has_shown_holes;
}

uint64_t value_seek(const struct value *value, uint64_t offset, bool hole)
{
    size_t index = first_ending_after(value, offset);

    if (!hole)
        offset = MAX(offset, extent_at(value, index).range.start);
    for (; hole && offset < value->size && extent_at(value, index).range.start <= offset; index++)
        offset = extent_at(value, index).range.end;
    return MIN(offset, value_size(value));
}

void value_relocate(struct value *value)
{
    if (!value->has_table) {
        value->data = relocated(value->data, (size_t)value->size);
        return;
    }
    value->table = relocated(value->table, table_bytes(value->table->count));
    for (size_t i = 0; i < value->table->count; i++) {
        struct extent *extent = &value->table->extents[i];
        extent->data = relocated(extent->data, length_of(extent->range));
    }
}

size_t value_chunk_count(const struct value *value)
{
    return count_of(value);
}

struct chunk value_chunk(const struct value *value, size_t index)
{
    const struct extent extent = extent_at(value, index);
    return (struct chunk){extent.range.start, length_of(extent.range), extent.data};
}

bool value_take_unsaved(struct value *value, uint32_t round, size_t *index)
{
    struct extent_table *table = value->table;

    while (table->saved_count < table->count) {
        struct extent *extent = &table->extents[table->saved_count++];
        if (!extent->saved_in) {
            extent->saved_in = round;
            *index = table->saved_count - 1;
            return true;
        }
    }
    return false;
}

bool value_is_saved_at(const struct value *value, uint64_t offset)
{
    return extent_at(value, first_ending_after(value, offset - offset % VALUE_WINDOW)).saved_in;
}

void value_unsave(struct value *value, uint32_t first_round)
{
    for (size_t i = 0; value->has_table && i < value->table->count; i++) {
        if (value->table->extents[i].saved_in >= first_round)
            unsave(value->table, i);
    }
}
