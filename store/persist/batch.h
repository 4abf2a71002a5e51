/* Statements with copies of their arguments: made under the store's lock, and run outside it. */
#pragma once

#include "store/persist/schema.h"

/* All zeros is an empty batch. */
struct batch {
    char *bytes;
    size_t length;
    size_t capacity;
    size_t enough_bytes;
    size_t step_rows; /* added since the caller last set this to 0 */
    bool has_failed;  /* Memory ran out, so something is missing. */
};

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->length >= batch->enough_bytes;
}

void batch_add(struct batch *batch, enum statement statement, const struct row *row);
void batch_add_all(struct batch *batch, const struct batch *others);

/* Reads the one at `*position`, and moves that on. Its blobs are the batch's. */
enum statement batch_read(const struct batch *batch, size_t *position, struct row *row);

/* Both wipe what it held. */
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);
