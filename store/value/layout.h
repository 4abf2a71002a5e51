/*
 * How a value is stored, for the files of value/ only.
 *
 * A small value with no holes is one allocation of its own length, at `data`. Any other has a
 * `table`: it is cut into windows, and each window that was written to has one extent, from its
 * first written byte to its last. So growth never copies more than a window, and holes cost
 * nothing.
 *
 * A value in a file has neither. The pointer is then to its backing, and has its lowest bit set.
 */
#pragma once

#include "store/value/backing.h"
#include "store/value/extents.h"
#include "store/value/value.h"

/* How many extents one step frees or moves: about a millisecond's work at most. */
#define STEP_EXTENTS 64

static inline size_t length_of(struct range range)
{
    return (size_t)(range.end - range.start);
}

static inline uint64_t window_of(uint64_t offset)
{
    return offset - offset % VALUE_WINDOW;
}

static inline void set_size(struct value *value, uint64_t size)
{
    value->size = size & INT64_MAX;
}

/*
 * Whether the value can still be one allocation after this write. That has no room for a hole, nor
 * for a reservation past the size.
 */
static inline bool stays_small(const struct value *value, uint64_t offset, const char *data,
                               uint64_t length)
{
    return !value->has_table && offset <= value->size &&
           offset + length <= (data ? VALUE_WINDOW : value_size(value));
}

/* A run of stored bytes. It lets readers treat a small value as a table of one extent. */
struct span {
    struct range range;
    char *data;
    struct extent *extent; /* null unless it is in a table */
};

/* For null, returns a span that has no data and lies beyond any offset. */
static inline struct span span_of(struct extent *extent)
{
    if (!extent)
        return (struct span){.range = {UINT64_MAX, UINT64_MAX}};
    return (struct span){extent->range, extent->data, extent};
}

static inline struct span first_ending_after(const struct value *value, uint64_t offset)
{
    if (value->has_table)
        return span_of(extents_first_ending_after(value->table, offset));
    if (offset < value->size)
        return (struct span){.range = {0, value->size}, .data = value->data};
    return span_of(NULL);
}

/* What a table of so many extents costs, without their data. */
uint64_t value_table_cost(uint64_t count);

/* Gives the value a table if it has none. Returns false if memory ran out. */
bool value_ensure_table(struct value *value);
