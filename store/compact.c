/*
 * When most keys go, each that is left keeps a page of the allocator's in use. Moving them all
 * gathers them on few pages, and the rest can go back to the system.
 */
#include "store/allocator.h"
#include "store/internal.h"

static void relocate(struct store *store, struct node *node)
{
    if (node_has_value(node))
        value_relocate(&node->value);
    if (node->has_extras) {
        node->extras = relocated(node->extras, extras_bytes(node->extras->links));
        attributes_relocate(node);
    }
    /* Entries point to a directory, and the client may to what it holds. */
    if (!S_ISDIR(node->mode) && !node->holds && !node->opens) {
        node = relocated(node, sizeof *node);
        ids_update(&store->ids, node);
        for (uint32_t i = 0; i < node_links(node); i++)
            node_name(node, i)->node = node;
    }
    for (uint32_t i = 0; i < node_links(node) && node_parent(node); i++)
        entry_relocate(store, node, i);
}

void store_begin_compacting(struct store *store)
{
    store->uncompacted_slots = store->ids.count;
}

bool store_compact_next(struct store *store)
{
    struct node *node = NULL;

    /* Vacant slots are passed in bulk, but not without end. */
    for (int passed = 0; store->uncompacted_slots > 0 && passed < 256; passed++) {
        if ((node = ids_tenant(&store->ids, store->uncompacted_slots)))
            break;
        store->uncompacted_slots--;
    }
    if (node && (!S_ISDIR(node->mode) || directory_tidy(node))) {
        relocate(store, node);
        store->uncompacted_slots--;
    }
    return store->uncompacted_slots > 0;
}
