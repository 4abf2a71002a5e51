/*
 * What is missing from a value because writes to it failed. Such a value is cut off, and is removed
 * when its writer closes it; but a writer that retries and fills every gap has made it whole again.
 */
#pragma once

#include <stdint.h>

struct node;
struct store;

/* Cuts the value off. If the range is empty, nothing definite is missing: any write will mend it.
 */
void shortfall_add(struct store *store, struct node *node, uint64_t start, uint64_t end);

/* Records a write that succeeded, which may leave the value whole. */
void shortfall_note_write(struct store *store, struct node *node, uint64_t start, uint64_t end);

/* Nothing is missing past a new size, but the value stays cut off until its writer goes on. */
void shortfall_note_truncation(struct store *store, const struct node *node, uint64_t size);

/* Counts the value as whole, because it is being replaced or freed. */
void shortfall_clear(struct store *store, struct node *node);
