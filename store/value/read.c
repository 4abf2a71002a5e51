/* Reading a value, and finding its holes. */
#include <assert.h>

#include "common/util.h"
#include "store/value/extents.h"
#include "store/value/layout.h"
#include "store/value/value.h"

/*
 * Points `*data` at the contiguous bytes at `offset`, and returns how many there are: at most
 * `limit`, and 0 at the end.
 */
static size_t read_part(const struct value *value, uint64_t offset, size_t limit, const char **data)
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

void value_read(const struct value *value, uint64_t offset, size_t length, value_reader *take,
                void *context)
{
    /* A window can be a hole, its extent and another hole. */
    struct iovec parts[3 * (VALUE_LARGEST_READ / VALUE_WINDOW + 2)];
    const char *data;
    int count = 0;

    assert(length <= VALUE_LARGEST_READ && !value_backing(value));
    for (size_t done = 0, part; (part = read_part(value, offset + done, length - done, &data)) > 0;
         done += part)
        parts[count++] = (struct iovec){(void *)data, part};
    take(context, parts, count);
}

bool value_has_shown_holes(const struct value *value)
{
    if (value_backing(value))
        return value_backing(value)->has_shown_holes;
    return value->has_table && value->table->has_shown_holes;
}

bool value_is_lost(const struct value *value)
{
    return value_backing(value) && value_backing(value)->is_lost;
}

static struct span span_after(const struct span *span)
{
    return span_of(span->extent ? extents_next(span->extent) : NULL);
}

uint64_t value_seek(const struct value *value, uint64_t offset, bool hole)
{
    const struct backing *backing = value_backing(value);
    if (backing)
        return MIN(blocks_seek(&backing->blocks, offset, hole), backing->size);

    struct span span = first_ending_after(value, offset);
    if (!hole)
        offset = MAX(offset, span.range.start);
    for (; hole && offset < value->size && span.range.start <= offset; span = span_after(&span))
        offset = span.range.end;
    return MIN(offset, value_size(value));
}
