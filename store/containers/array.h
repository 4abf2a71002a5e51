/*
 * Arrays that may reach millions of items. A large one has a mapping of its own, so resizing it
 * copies nothing and stalls nobody, and room that is never used takes no memory.
 */
#pragma once

#include <stddef.h>

/* Like realloc, but told the old size. Returns null if memory ran out, and leaves `items` alone. */
void *array_resize(void *items, size_t old_bytes, size_t new_bytes);

/* Grows an array, of which the new part reads as zeros. That too takes no memory until it is set.
 */
void *array_grow_zeroed(void *items, size_t old_bytes, size_t new_bytes);

void array_free(void *items, size_t bytes);
