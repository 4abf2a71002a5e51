/* What the client has of a node: its id, its references and its holds. */
#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/tree.h"

/* A node keeps only eight bits of its time of birth, in these units. */
#define BIRTH_TICK (SECOND / 8)

static uint8_t birth_tick(const struct store *store)
{
    return (uint8_t)(store->now.boot_ns / BIRTH_TICK);
}

void node_note_birth(const struct store *store, struct node *node)
{
    node->birth = birth_tick(store);
    node->leased = false;
}

bool store_is_newborn(const struct store *store, const struct node *node)
{
    return !node->leased && (uint8_t)(birth_tick(store) - node->birth) < SECOND / BIRTH_TICK;
}

bool store_was_directory(uint64_t id)
{
    return ids_is_odd(id);
}

struct node *store_find(struct store *store, uint64_t id)
{
    struct node *node = ids_find(&store->ids, id);
    return node && expire_check_or_free(store, node) ? ids_find(&store->ids, id) : node;
}

void store_reference(struct node *node, bool with_lease)
{
    node->leased |= with_lease;
    node->references++;
}

void store_forget(struct store *store, uint64_t id, uint64_t references)
{
    struct node *node = ids_find(&store->ids, id);
    if (!node)
        return;
    /* The count may wrap, but does so alike going up and coming down. */
    node->references -= (uint32_t)references;
    if (!node_links(node))
        node_reindex_or_free(store, node);
}

void store_hold(struct store *store, struct node *node)
{
    node->holds++;
    pool_reindex(store, node);
}

void store_unhold(struct store *store, struct node *node)
{
    node->holds--;
    node_reindex_or_free(store, node);
}
