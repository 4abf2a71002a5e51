/*
 * Node ids, which are never reused: the kernel may ask about a node long after it has gone.
 *
 * The low half of an id is a slot in an array, and the high half rises with each of that slot's
 * tenants. Finding a node is one load and one comparison.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MOST_SLOTS (UINT32_C(1) << 30)
#define GENERATION (UINT64_C(1) << 32)

struct node;

/* All zeros is an empty table, whose first id will be 1. */
struct ids {
    uint64_t *slots; /* a node's address, or a vacancy, which is odd */
    uint32_t count;
    uint32_t capacity;
    uint32_t first_vacant; /* or 0 */
};

static inline uint32_t ids_slot(uint64_t id)
{
    return (uint32_t)id;
}

/* One bit of the caller's, which outlives the node. */
static inline bool ids_is_odd(uint64_t id)
{
    return id & GENERATION;
}

/* Sets `node->id`. Returns 0 or -ENOMEM. */
int ids_assign(struct ids *ids, struct node *node, bool is_odd);

/* The same with a given id, whose slot is vacant. After the last, chain the vacancies. */
int ids_claim(struct ids *ids, struct node *node, uint64_t id);
void ids_chain_vacancies(struct ids *ids);

/* After the node has moved in memory. */
void ids_update(struct ids *ids, struct node *node);
void ids_retire(struct ids *ids, const struct node *node);

/* Both may return null. Slots run from 1 to `count`. */
struct node *ids_find(const struct ids *ids, uint64_t id);
struct node *ids_tenant(const struct ids *ids, uint32_t slot);

void ids_free(struct ids *ids);
