/*
 * A file's bytes. The file is cut into windows of 64 KiB, and each window that was written to has
 * one extent, from its first written byte to its last. So a small value is a single allocation of
 * its own length, a growing one never copies more than a window, and holes cost nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define VALUE_WINDOW UINT64_C(65536)

struct extent {
    uint64_t offset;
    uint32_t length;
    char data[];
};

/* All zeros is an empty value. */
struct value {
    uint64_t size;
    uint64_t cost; /* of the extents and their table */
    union {
        struct extent *only;   /* while count <= 1 */
        struct extent **table; /* in order of offset */
    };
    uint32_t count;
};

/* By how much `cost` would grow if the range were written. */
uint64_t value_growth(const struct value *value, uint64_t offset, uint64_t length);

/*
 * Copies `data` in and extends the size. With null `data` it only allocates the range, and leaves
 * contents and size alone. Returns how much it did, which is less than `length` if memory ran out.
 */
uint64_t value_write(struct value *value, uint64_t offset, const char *data, uint64_t length);

/* Turns the bytes from `start` up to `end` into a hole. The size stays. */
void value_punch(struct value *value, uint64_t start, uint64_t end);

/* Sets the size. Zero frees everything. */
void value_truncate(struct value *value, uint64_t size);

/*
 * The contiguous bytes at `offset`: returns how many there are, at most `limit`, and 0 at the end
 * of the file. `*data` is borrowed until the value changes.
 */
size_t value_read(const struct value *value, uint64_t offset, size_t limit, const char **data);

/* The first offset from `offset` on that is in a hole (or in data), or else the size. */
uint64_t value_seek(const struct value *value, uint64_t offset, bool hole);
