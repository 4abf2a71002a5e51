#include "store/persist/batch.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "common/util.h"

static void append(struct batch *batch, const void *data, size_t length)
{
    if (batch->length + length > batch->capacity) {
        const size_t capacity = MAX(batch->length + length, batch->capacity + batch->capacity / 2);
        char *bytes = realloc_wiped(batch->bytes, batch->length, capacity);
        if (!bytes) {
            batch->has_failed = true;
            return;
        }
        batch->bytes = bytes;
        batch->capacity = capacity;
    }
    if (length > 0)
        memcpy(batch->bytes + batch->length, data, length);
    batch->length += length;
}

void batch_add(struct batch *batch, enum statement statement, const struct row *row)
{
    const struct statement_form *form = &statement_forms[statement];

    batch->step_rows++;
    append(batch, &statement, sizeof statement);
    append(batch, row->numbers, (size_t)form->numbers * sizeof *row->numbers);
    for (const struct blob *blob = row->blobs; blob < row->blobs + form->blobs; blob++) {
        append(batch, &blob->length, sizeof blob->length);
        append(batch, blob->data, blob->length);
    }
}

void batch_add_all(struct batch *batch, const struct batch *others)
{
    append(batch, others->bytes, others->length);
}

static const char *take(const struct batch *batch, size_t *position, size_t length)
{
    *position += length;
    return batch->bytes + *position - length;
}

enum statement batch_read(const struct batch *batch, size_t *position, struct row *row)
{
    enum statement statement;

    memcpy(&statement, take(batch, position, sizeof statement), sizeof statement);
    const struct statement_form *form = &statement_forms[statement];
    const size_t number_bytes = (size_t)form->numbers * sizeof *row->numbers;

    memcpy(row->numbers, take(batch, position, number_bytes), number_bytes);
    for (struct blob *blob = row->blobs; blob < row->blobs + form->blobs; blob++) {
        memcpy(&blob->length, take(batch, position, sizeof blob->length), sizeof blob->length);
        blob->data = take(batch, position, blob->length);
    }
    return statement;
}

void batch_clear(struct batch *batch)
{
    if (batch->length > 0)
        explicit_bzero(batch->bytes, batch->length);
    batch->length = 0;
    batch->has_failed = false;
}

void batch_free(struct batch *batch)
{
    batch_clear(batch);
    free(batch->bytes);
    *batch = (struct batch){0};
}
