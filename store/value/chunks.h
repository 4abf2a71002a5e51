/*
 * A value as a series of chunks, for whoever keeps a copy of it elsewhere. There is one chunk for
 * each window that has data.
 *
 * A small value is at most one chunk, and is copied whole. A larger or sparse one tracks its
 * chunks: a write makes a chunk dirty, taking it makes it clean, and removing one makes the next
 * dirty. A value with a backing has no chunks, and does not track any.
 */
#pragma once

#include "store/value/value.h"

struct chunk {
    uint64_t offset;
    size_t length;
    const char *data;
    uint64_t gap_start; /* The windows from this offset up to the chunk's own have no data. */
};

/* Is given a chunk, whose data is good only until it returns. */
typedef void chunk_reader(void *context, const struct chunk *chunk);

size_t value_chunk_count(const struct value *value);

/* The offset of the first window after the last chunk's. */
uint64_t value_chunks_end(const struct value *value);

bool value_tracks_chunks(const struct value *value);

/* Gives `take` the whole of a value that does not track its chunks, even if it is empty. */
void value_read_whole(const struct value *value, chunk_reader *take, void *context);

/* The rest do nothing, or return false, for a value that does not track its chunks. */

/*
 * Makes one dirty chunk clean, and gives it to `take` unless that is null. Returns false if no
 * chunk was dirty.
 */
bool value_take_dirty(struct value *value, chunk_reader *take, void *context);

/* Whether the chunk at or after this offset is clean. After a rollback it may wrongly say so. */
bool value_is_clean_at(const struct value *value, uint64_t offset);

/*
 * Copying can fail after chunks have been taken. A rollback makes those that were taken since the
 * last checkpoint dirty again. These three take constant time.
 */
void value_checkpoint(struct value *value);
void value_roll_back(struct value *value);
void value_mark_all_dirty(struct value *value);
