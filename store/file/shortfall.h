/*
 * What is missing from a value because writes to it failed. Such a value is cut off, and is removed
 * when its writer closes it; but a writer that retries and fills every gap has made it whole again.
 */
#pragma once

#include <stdint.h>

struct node;
struct store;

/*
 * Cuts the value off, because this range could not be written. If the range is empty, nothing
 * definite is missing, and any write or growth will mend the value.
 */
void shortfall_add(struct store *store, struct node *node, uint64_t start, uint64_t end);

/* Records a write that succeeded, which may leave the value whole. */
void shortfall_note_write(struct store *store, struct node *node, uint64_t start, uint64_t end);

/* Records that the file was extended or given room, which mends a value that has no gaps. */
void shortfall_note_growth(struct store *store, struct node *node);

/* Drops the gaps past a new size. The value stays cut off until its writer adds to it again. */
void shortfall_note_truncation(struct store *store, const struct node *node, uint64_t size);

/* For two nodes that are exchanging their values. */
void shortfall_swap(struct store *store, struct node *first, struct node *second);

/* Counts the value as whole, because it is being replaced or freed. */
void shortfall_clear(struct store *store, struct node *node);
