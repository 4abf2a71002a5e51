/*
 * A binary min-heap of nodes that know their index in it, so that any one can be moved or removed.
 * Keys lie in the array, so comparing them touches no node.
 */
#pragma once

#include <stddef.h>

#include "store/containers/ids.h"
#include "store/node.h"

struct __attribute__((packed, aligned(4))) heap_item {
    int64_t key;
    uint32_t slot; /* of the node's id */
};

struct heap {
    struct heap_item *items;
    size_t count;
    size_t capacity;
    const struct ids *ids;
    enum heap_kind kind; /* which element of a node's `heap_index` is this heap's */
};

/* Makes room for `members`, and gives back room far beyond that. Returns 0 or -ENOMEM. */
int heap_fit(struct heap *heap, size_t members);

/* Adds a node, for which heap_fit has made room, or gives it a new key. */
void heap_set(struct heap *heap, const struct node *node, int64_t key);

/* Returns the node's key, or INT64_MAX if it is not in the heap. */
int64_t heap_key(const struct heap *heap, const struct node *node);

/* Returns INT64_MAX if the heap is empty. */
static inline int64_t heap_least_key(const struct heap *heap)
{
    return heap->count ? heap->items[0].key : INT64_MAX;
}

/* Does nothing if the node is not in the heap. */
void heap_remove(struct heap *heap, struct node *node);

/* Index 0 has the lowest key. */
struct node *heap_node(const struct heap *heap, size_t index);

/* Frees the array, but not the nodes. */
void heap_free(struct heap *heap);
