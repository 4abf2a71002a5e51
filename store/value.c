#include "store/value.h"

#include <stdlib.h>
#include <string.h>

#include "store/cost.h"
#include "store/util.h"

/* Bytes from `start` up to, but not including, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};

static struct extent **extents_of(struct value *value)
{
    return value->count <= 1 ? &value->only : value->table;
}

static const struct extent *extent_at(const struct value *value, uint32_t index)
{
    if (index >= value->count)
        return NULL;
    return value->count == 1 ? value->only : value->table[index];
}

static uint64_t end_of(const struct extent *extent)
{
    return extent->offset + extent->length;
}

static size_t extent_bytes(uint64_t length)
{
    return offsetof(struct extent, data) + (size_t)length;
}

static uint64_t extent_cost(const struct extent *extent)
{
    return extent ? allocation_cost(extent_bytes(extent->length)) : 0;
}

/* The table grows by doubling, so its capacity follows from the count. */
static size_t table_bytes(uint64_t count)
{
    return count <= 1 ? 0 : sizeof(struct extent *) << (64 - __builtin_clzll(count - 1));
}

static uint64_t table_cost(uint64_t count)
{
    return count <= 1 ? 0 : allocation_cost(table_bytes(count));
}

/* The index of the first extent that ends after `offset`, or the count. */
static uint32_t first_ending_after(const struct value *value, uint64_t offset)
{
    uint32_t low = 0;
    uint32_t high = value->count;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (end_of(extent_at(value, middle)) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The extent in `offset`'s window, if there is one. `*index` is where it is or belongs. */
static const struct extent *find_window(const struct value *value, uint64_t offset, uint32_t *index)
{
    const uint64_t window = offset / VALUE_WINDOW;

    *index = first_ending_after(value, window * VALUE_WINDOW);
    const struct extent *extent = extent_at(value, *index);
    return extent && extent->offset / VALUE_WINDOW == window ? extent : NULL;
}

/* The part of a range that lies in its first window. */
static struct range first_piece(uint64_t start, uint64_t end)
{
    return (struct range){start, MIN(end, (start / VALUE_WINDOW + 1) * VALUE_WINDOW)};
}

static struct range joined(struct range piece, const struct extent *extent)
{
    if (!extent)
        return piece;
    return (struct range){MIN(piece.start, extent->offset), MAX(piece.end, end_of(extent))};
}

uint64_t value_growth(const struct value *value, uint64_t offset, uint64_t length)
{
    uint64_t growth = 0;
    uint64_t count = value->count;

    for (const uint64_t end = offset + length; offset < end;) {
        uint32_t index;
        const struct extent *extent = find_window(value, offset, &index);
        const struct range piece = first_piece(offset, end);
        const struct range whole = joined(piece, extent);

        growth += allocation_cost(extent_bytes(whole.end - whole.start)) - extent_cost(extent);
        count += !extent;
        offset = piece.end;
    }
    return growth + table_cost(count) - table_cost(value->count);
}

/* Sets the count, keeping the extents below it. Only growing can fail. */
static bool resize_table(struct value *value, uint32_t count)
{
    if (table_bytes(count) != table_bytes(value->count)) {
        struct extent *first = extents_of(value)[0];
        struct extent **old = value->count <= 1 ? NULL : value->table;

        if (count <= 1) {
            free(old);
            value->only = first;
        } else {
            struct extent **table = realloc(old, table_bytes(count));
            if (!table && count > value->count)
                return false;
            value->table = table ? table : old;
            value->table[0] = first;
        }
    }
    value->cost += table_cost(count) - table_cost(value->count);
    value->count = count;
    return true;
}

static struct extent *insert_extent(struct value *value, uint32_t index, struct range range)
{
    struct extent *extent = malloc(extent_bytes(range.end - range.start));
    if (!extent || !resize_table(value, value->count + 1)) {
        free(extent);
        return NULL;
    }
    extent->offset = range.start;
    extent->length = (uint32_t)(range.end - range.start);
    value->cost += extent_cost(extent);

    struct extent **extents = extents_of(value);
    memmove(&extents[index + 1], &extents[index], (value->count - 1 - index) * sizeof(void *));
    extents[index] = extent;
    return extent;
}

/* Grows an extent to `range`, with zeros. */
static struct extent *widen_extent(struct value *value, uint32_t index, struct range range)
{
    struct extent *extent = extents_of(value)[index];
    const size_t length = (size_t)(range.end - range.start);
    if (length == extent->length)
        return extent;

    extent = realloc(extent, extent_bytes(length));
    if (!extent)
        return NULL;
    const size_t lead = (size_t)(extent->offset - range.start);
    if (lead > 0) {
        memmove(extent->data + lead, extent->data, extent->length);
        memset(extent->data, 0, lead);
    }
    memset(extent->data + lead + extent->length, 0, length - lead - extent->length);

    value->cost -= extent_cost(extent);
    extent->offset = range.start;
    extent->length = (uint32_t)length;
    value->cost += extent_cost(extent);
    return extents_of(value)[index] = extent;
}

uint64_t value_write(struct value *value, uint64_t offset, const char *data, uint64_t length)
{
    uint64_t done = 0;

    while (done < length) {
        uint32_t index;
        const struct range piece = first_piece(offset + done, offset + length);
        const size_t piece_length = (size_t)(piece.end - piece.start);
        const struct extent *found = find_window(value, piece.start, &index);
        const bool is_new = !found;
        struct extent *extent = is_new ? insert_extent(value, index, piece)
                                       : widen_extent(value, index, joined(piece, found));
        if (!extent)
            break;

        if (data) {
            memcpy(extent->data + (piece.start - extent->offset), data + done, piece_length);
            value->size = MAX(value->size, piece.end);
        } else if (is_new) {
            memset(extent->data, 0, piece_length);
        }
        done += piece_length;
    }
    return done;
}

/* Takes `hole` out of an extent that it overlaps. Returns what is left, if anything. */
static struct extent *cut_extent(struct extent *extent, struct range hole)
{
    const size_t before = (size_t)(MAX(hole.start, extent->offset) - extent->offset);
    const size_t after = (size_t)(end_of(extent) - MIN(hole.end, end_of(extent)));

    if (before == 0 && after == 0) {
        free(extent);
        return NULL;
    }
    if (before > 0 && after > 0) {
        memset(extent->data + before, 0, extent->length - before - after);
        return extent;
    }
    if (after > 0) {
        memmove(extent->data, extent->data + extent->length - after, after);
        extent->offset = hole.end;
    }
    extent->length = (uint32_t)(before + after);
    struct extent *smaller = realloc(extent, extent_bytes(extent->length));
    return smaller ? smaller : extent;
}

void value_punch(struct value *value, uint64_t start, uint64_t end)
{
    struct extent **extents = extents_of(value);
    uint32_t next = first_ending_after(value, start);
    uint32_t kept = next;

    for (; next < value->count && extents[next]->offset < end; next++) {
        value->cost -= extent_cost(extents[next]);
        struct extent *rest = cut_extent(extents[next], (struct range){start, end});
        value->cost += extent_cost(rest);
        if (rest)
            extents[kept++] = rest;
    }
    memmove(&extents[kept], &extents[next], (value->count - next) * sizeof(void *));
    resize_table(value, value->count - (next - kept));
}

void value_truncate(struct value *value, uint64_t size)
{
    /* Growing keeps what fallocate reserved past the end. */
    if (size <= value->size)
        value_punch(value, size, UINT64_MAX);
    value->size = size;
}

size_t value_read(const struct value *value, uint64_t offset, size_t limit, const char **data)
{
    static char zeros[VALUE_WINDOW]; /* Not const, so that it takes no room in the program. */

    if (offset >= value->size)
        return 0;
    const struct extent *extent = extent_at(value, first_ending_after(value, offset));
    uint64_t end;
    if (extent && extent->offset <= offset) {
        *data = extent->data + (offset - extent->offset);
        end = end_of(extent);
    } else {
        *data = zeros;
        end = MIN(offset + sizeof zeros, extent ? extent->offset : UINT64_MAX);
    }
    return (size_t)MIN(MIN(end, value->size) - offset, limit);
}

uint64_t value_seek(const struct value *value, uint64_t offset, bool hole)
{
    uint32_t index = first_ending_after(value, offset);
    const struct extent *extent = extent_at(value, index);

    if (hole) {
        for (; extent && extent->offset <= offset; extent = extent_at(value, ++index))
            offset = end_of(extent);
    } else {
        offset = extent ? MAX(offset, extent->offset) : value->size;
    }
    return MIN(offset, value->size);
}
