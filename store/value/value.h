/*
 * A file's bytes, which may have holes. A value knows what it costs, and wipes what it frees. It
 * knows nothing of nodes, budgets or persistence.
 *
 * It is opaque: the struct is declared here only so that a node can embed it, and its bytes are
 * shown only to a callback, for the length of that call. chunks.h is for keeping a copy of one,
 * and backing.h for one that lies in a file on a disk, whose cost is the disk that it takes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* A large value is stored in windows of this size. Growth never copies more than one. */
#define VALUE_WINDOW UINT64_C(65536)

#define VALUE_LARGEST_READ (16 * VALUE_WINDOW)

/* All zeros is an empty value. Only value/ may use the fields: see layout.h. */
struct value {
    uint64_t size : 63;
    bool has_table : 1;
    union {
        char *data;
        struct extent_table *table;
        uintptr_t tagged_backing;
    };
};

static inline uint64_t value_size(const struct value *value)
{
    return value->size;
}

/* What it costs in all, and the part of that which is contents. */
uint64_t value_cost(const struct value *value);
uint64_t value_data_cost(const struct value *value);

/* read.c */

/* Is given the bytes of a read, in parts that are good only until it returns. */
typedef void value_reader(void *context, const struct iovec *parts, int count);

/*
 * Calls `take` once, with as much of the range as there is, up to VALUE_LARGEST_READ bytes. The
 * value must be in memory.
 */
void value_read(const struct value *value, uint64_t offset, size_t length, value_reader *take,
                void *context);

/* Whether a read has ever given part of a hole. */
bool value_has_shown_holes(const struct value *value);

/* Whether it is in a file, and that is missing or damaged. */
bool value_is_lost(const struct value *value);

/* The first offset from `offset` on that is in a hole (or in data), or else the size. */
uint64_t value_seek(const struct value *value, uint64_t offset, bool hole);

/* write.c */

/*
 * Copies `data` in and extends the size. With null `data` it only allocates the range, and leaves
 * contents and size alone. Returns how much it did, which is less than `length` if memory ran out.
 */
uint64_t value_write(struct value *value, uint64_t offset, const char *data, uint64_t length);

/* By how much the cost of a value in memory would grow with the same call of value_write. */
uint64_t value_write_growth(const struct value *value, uint64_t offset, const char *data,
                            uint64_t length);

/* truncate.c */

/* Sets the size. Returns false if memory ran out, which shrinking a value in memory never does. */
bool value_truncate(struct value *value, uint64_t size);

/* By how much the cost would grow with the same call of value_truncate. */
uint64_t value_truncate_growth(const struct value *value, uint64_t size);

/*
 * Zeroes the bytes from `start` up to `end`, and frees what it can of them. The size stays. It
 * fails as shrinking does.
 */
bool value_punch(struct value *value, uint64_t start, uint64_t end);

/*
 * Helps to free a long range in steps, from its end. Returns the offset from which freeing up to
 * `end` is one short step. That is `start` if the whole range is quick to free.
 */
uint64_t value_last_step(const struct value *value, uint64_t start, uint64_t end);

/* memory.c */

/*
 * Moves some of its small allocations, for compaction. Start with `*offset` at 0, and call again
 * until it returns true.
 */
bool value_relocate(struct value *value, uint64_t *offset);

/* Values that have gone, but whose memory is yet to be wiped and freed. All zeros is none. */
struct discards {
    struct extent_table *tables;
};

/*
 * Empties the value in constant time. A small one is freed, and `discards` takes a large one over.
 */
void value_discard(struct value *value, struct discards *discards);

bool discards_are_empty(const struct discards *discards);

/* Wipes and frees up to one window of what was discarded. Returns false if nothing was left. */
bool discards_wipe_next(struct discards *discards);
