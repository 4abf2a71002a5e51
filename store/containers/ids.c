#include "store/containers/ids.h"

#include <errno.h>

#include "store/containers/array.h"
#include "store/node.h"

/* A vacancy stores its next id's high half, the next vacant slot, and this mark. */
#define VACANT UINT64_C(1)

#define HIGH_HALF (~(uint64_t)UINT32_MAX)

static int grow(struct ids *ids)
{
    if (ids->capacity == MOST_SLOTS)
        return -ENOMEM;
    const uint32_t capacity = ids->capacity ? 2 * ids->capacity : 16;
    uint64_t *slots =
        array_resize(ids->slots, ids->capacity * sizeof *slots, capacity * sizeof *slots);
    if (!slots)
        return -ENOMEM;
    ids->slots = slots;
    ids->capacity = capacity;
    return 0;
}

int ids_assign(struct ids *ids, struct node *node, bool is_odd)
{
    const uint32_t slot = ids->first_vacant;

    if (slot) {
        const uint64_t vacancy = ids->slots[slot - 1];
        ids->first_vacant = (uint32_t)vacancy >> 1;
        node->id = (vacancy & HIGH_HALF) | slot;
    } else {
        if (ids->count == ids->capacity && grow(ids) != 0)
            return -ENOMEM;
        node->id = ++ids->count;
    }
    node->id += ids_is_odd(node->id) != is_odd ? GENERATION : 0;
    ids_update(ids, node);
    return 0;
}

int ids_assign_given(struct ids *ids, struct node *node, uint64_t id)
{
    while (ids->count < ids_slot(id)) {
        if (ids->count == ids->capacity && grow(ids) != 0)
            return -ENOMEM;
        ids->slots[ids->count++] = VACANT;
    }
    node->id = id;
    ids_update(ids, node);
    return 0;
}

void ids_chain_vacancies(struct ids *ids)
{
    ids->first_vacant = 0;
    for (uint32_t slot = ids->count; slot > 0; slot--) {
        if (ids->slots[slot - 1] & VACANT) {
            ids->slots[slot - 1] = (uint64_t)ids->first_vacant << 1 | VACANT;
            ids->first_vacant = slot;
        }
    }
}

void ids_update(struct ids *ids, struct node *node)
{
    ids->slots[ids_slot(node->id) - 1] = (uintptr_t)node;
}

void ids_retire(struct ids *ids, const struct node *node)
{
    const uint32_t slot = ids_slot(node->id);
    const uint64_t next_high_half = (node->id & HIGH_HALF) + GENERATION;

    ids->slots[slot - 1] = next_high_half | (uint64_t)ids->first_vacant << 1 | VACANT;
    if (next_high_half < HIGH_HALF - GENERATION) /* A slot that has run out of ids stays empty. */
        ids->first_vacant = slot;
}

struct node *ids_tenant(const struct ids *ids, uint32_t slot)
{
    if (slot == 0 || slot > ids->count || ids->slots[slot - 1] & VACANT)
        return NULL;
    return (struct node *)(uintptr_t)ids->slots[slot - 1];
}

struct node *ids_find(const struct ids *ids, uint64_t id)
{
    struct node *node = ids_tenant(ids, ids_slot(id));
    return node && node->id == id ? node : NULL;
}

void ids_free(struct ids *ids)
{
    array_free(ids->slots, ids->capacity * sizeof *ids->slots);
    *ids = (struct ids){0};
}
