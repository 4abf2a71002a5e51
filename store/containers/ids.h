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

/*
 * Whether the generation is odd. The caller of ids_assign chooses that, and so can store one bit
 * that outlives the node.
 */
static inline bool ids_is_odd(uint64_t id)
{
    return id & GENERATION;
}

/* Slots run from 1 up to this one. */
static inline uint32_t ids_last_slot(const struct ids *ids)
{
    return ids->count;
}

/* Sets `node->id`. Returns 0 or -ENOMEM. */
int ids_assign(struct ids *ids, struct node *node, bool is_odd);

/*
 * Like ids_assign, for a node that is being loaded with an id whose slot is vacant. After the last
 * such node, call ids_chain_vacancies, so that the slots in between can be used.
 */
int ids_assign_given(struct ids *ids, struct node *node, uint64_t id);
void ids_chain_vacancies(struct ids *ids);

/* Records the node's address, after it has moved in memory. */
void ids_update(struct ids *ids, struct node *node);

/* Vacates the node's slot. Its id will never be found again. */
void ids_retire(struct ids *ids, const struct node *node);

/* Find a node by its id, or by its slot alone. Both return null if there is none. */
struct node *ids_find(const struct ids *ids, uint64_t id);
struct node *ids_tenant(const struct ids *ids, uint32_t slot);

void ids_free(struct ids *ids);
