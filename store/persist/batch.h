/* Statements with copies of their arguments: made under the store's lock, and run outside it. */
#pragma once

#include "store/persist/schema.h"

/* All zeros is an empty batch. */
struct batch {
    char *bytes;
    size_t length;
    size_t capacity;
    size_t enough_bytes; /* the length at which it counts as full */
    size_t step_rows;    /* added since the caller last set this to 0 */
    bool has_failed;     /* Memory ran out, so something is missing. */
};

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->length >= batch->enough_bytes;
}

/* Both copy what they add. If memory runs out, they set `has_failed`. */
void batch_add(struct batch *batch, enum statement statement, const struct row *row);
void batch_add_all(struct batch *batch, const struct batch *others);

/* Reads the statement at `*position`, and moves that on. The row's blobs point into the batch. */
enum statement batch_read(const struct batch *batch, size_t *position, struct row *row);

/* Both wipe its bytes. Clearing keeps the memory for the next use. */
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);
