/*
 * A file's bytes. A small value with no holes is one allocation of its own length. Any other is cut
 * into windows of 64 KiB, and each window that was written to has one extent, from its first
 * written byte to its last. So growth never copies more than a window, and holes cost nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define VALUE_WINDOW UINT64_C(65536)

/* All zeros is an empty value. */
struct value {
    uint64_t size : 63;
    bool has_table : 1;
    union {
        char *data;
        struct extent_table *table;
    };
};

static inline uint64_t value_size(const struct value *value)
{
    return value->size;
}

/* All that it costs, and the part of that which is contents. */
uint64_t value_cost(const struct value *value);
uint64_t value_data_cost(const struct value *value);

/*
 * Copies `data` in and extends the size. With null `data` it only allocates the range, and leaves
 * contents and size alone. Returns how much it did, which is less than `length` if memory ran out.
 */
uint64_t value_write(struct value *value, uint64_t offset, const char *data, uint64_t length);

/* By how much the cost would grow with the same call of value_write, or of value_truncate. */
uint64_t value_write_growth(const struct value *value, uint64_t offset, const char *data,
                            uint64_t length);
uint64_t value_truncate_growth(const struct value *value, uint64_t size);

/* Zeroes the bytes from `start` up to `end`, and frees what it can of them. The size stays. */
void value_punch(struct value *value, uint64_t start, uint64_t end);

/* Sets the size. Zero frees everything. Only growing can run out of memory, and return false. */
bool value_truncate(struct value *value, uint64_t size);

/*
 * The contiguous bytes at `offset`: returns how many there are, at most `limit`, and 0 at the end
 * of the file. `*data` is borrowed until the value changes.
 */
size_t value_read(const struct value *value, uint64_t offset, size_t limit, const char **data);

/* Whether value_read has ever given part of a hole. */
bool value_has_shown_holes(const struct value *value);

/* The first offset from `offset` on that is in a hole (or in data), or else the size. */
uint64_t value_seek(const struct value *value, uint64_t offset, bool hole);

/*
 * For freeing a long range in steps, from its end: where the part of it starts that has only the
 * last few extents. That is `start` if the whole range is quick to free.
 */
uint64_t value_last_step(const struct value *value, uint64_t start, uint64_t end);

/*
 * Moves some of its small allocations: see `relocated`. Start with `*offset` at 0, and call again
 * until it returns true.
 */
bool value_relocate(struct value *value, uint64_t *offset);

/* Values that have gone, but whose memory is yet to be wiped and freed. All zeros is none. */
struct discards {
    struct extent_table *tables;
};

/* Empties the value in constant time. A large one's memory goes to `discards`. */
void value_discard(struct value *value, struct discards *discards);

/* Wipes and frees one extent of those. Returns false if there was nothing left. */
bool discards_wipe_next(struct discards *discards);

/*
 * For keeping a copy elsewhere, a chunk at a time: one for each window that has data. A value with
 * a table knows which have changed since they were saved, and one that goes counts as a change to
 * the next.
 */

struct chunk {
    uint64_t offset;
    size_t length;
    const char *data;
    uint64_t gap_start; /* The windows from this offset up to the chunk's own have no data. */
};

size_t value_chunk_count(const struct value *value);

/* The offset of the first window after the last chunk's. */
uint64_t value_chunks_end(const struct value *value);

/* For a value without a table: all of it. */
struct chunk value_only_chunk(const struct value *value);

/* For a value with a table: finds an unsaved chunk, and counts it as saved in `round`. */
bool value_take_unsaved(struct value *value, uint32_t round, struct chunk *chunk);
bool value_is_saved_at(const struct value *value, uint64_t offset);

/* Undoes that, in constant time, for at least the rounds from this one on. Rounds are above 0. */
void value_unsave(struct value *value, uint32_t first_round);
