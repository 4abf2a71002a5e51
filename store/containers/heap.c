#include "store/containers/heap.h"

#include <assert.h>
#include <errno.h>

#include "common/util.h"
#include "store/containers/array.h"
#include "store/containers/ids.h"

#define LEAST_CAPACITY 4

int heap_fit(struct heap *heap, size_t members)
{
    const size_t ideal = MAX(2 * members, LEAST_CAPACITY);
    if (members <= heap->capacity && heap->capacity <= 2 * ideal)
        return 0;

    struct heap_item *items =
        array_resize(heap->items, heap->capacity * sizeof *items, ideal * sizeof *items);
    if (!items)
        return members <= heap->capacity ? 0 : -ENOMEM;
    heap->items = items;
    heap->capacity = ideal;
    return 0;
}

struct node *heap_node(const struct heap *heap, size_t index)
{
    return ids_tenant(heap->ids, heap->items[index].slot);
}

static void put(struct heap *heap, size_t index, struct heap_item item)
{
    heap->items[index] = item;
    heap_node(heap, index)->heap_index[heap->kind] = (uint32_t)index + 1;
}

/* Fills the gap at `index` with `item`, moving the gap up or down until the order is right. */
static void sift(struct heap *heap, size_t index, struct heap_item item)
{
    const struct heap_item *items = heap->items;

    while (index > 0 && item.key < items[(index - 1) / 2].key) {
        put(heap, index, items[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && items[child + 1].key < items[child].key)
            child++;
        if (item.key <= items[child].key)
            break;
        put(heap, index, items[child]);
    }
    put(heap, index, item);
}

void heap_set(struct heap *heap, const struct node *node, int64_t key)
{
    const uint32_t position = node->heap_index[heap->kind];
    const size_t index = position ? position - 1 : heap->count++;

    assert(heap->count <= heap->capacity);
    if (!position || heap->items[index].key != key)
        sift(heap, index, (struct heap_item){key, ids_slot(node->id)});
}

int64_t heap_key(const struct heap *heap, const struct node *node)
{
    const uint32_t position = node->heap_index[heap->kind];
    return position ? heap->items[position - 1].key : INT64_MAX;
}

void heap_remove(struct heap *heap, struct node *node)
{
    const uint32_t position = node->heap_index[heap->kind];

    node->heap_index[heap->kind] = 0;
    if (position && position - 1 < --heap->count)
        sift(heap, position - 1, heap->items[heap->count]);
}

void heap_free(struct heap *heap)
{
    array_free(heap->items, heap->capacity * sizeof *heap->items);
}
