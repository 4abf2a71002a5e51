/*
 * A binary min-heap whose members know their place, so that any one can be moved or removed.
 *
 * A member is the address of a uint32_t in its owner. The heap keeps that at the member's index
 * plus one, or at zero while the member is outside. Keys lie in the array, so comparing them
 * touches no owner.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct heap_item {
    int64_t key;
    uint32_t *place;
};

struct heap {
    struct heap_item *items;
    size_t count;
    size_t capacity;
};

/* Makes room for `members`, and gives back room far beyond that. Returns 0 or -ENOMEM. */
int heap_fit(struct heap *heap, size_t members);

/* Adds a member, for which heap_fit has made room, or gives it a new key. */
void heap_set(struct heap *heap, uint32_t *place, int64_t key);

/* Does nothing if the member is outside. */
void heap_remove(struct heap *heap, uint32_t *place);

void heap_free(struct heap *heap);
