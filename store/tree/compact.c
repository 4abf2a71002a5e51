/*
 * When most keys go, each that is left keeps a page of the allocator's in use. Moving them all
 * gathers them on few pages, and the rest can go back to the system.
 */
#include "common/allocator.h"
#include "store/attributes/attributes.h"
#include "store/containers/ids.h"
#include "store/state.h"
#include "store/tree/dentry.h"
#include "store/tree/directory.h"
#include "store/tree/inner.h"
#include "store/value/value.h"

/* A directory with more dentries than this stays put: there are too few such to pin many pages. */
#define MOST_MOVED_DENTRIES 1024

/* The client may point to a node that it holds or has open, and so does the list of young units. */
static bool may_move(const struct node *node)
{
    return !node->holds && !node->opens && !(group_of(node) && group_of(node)->unit.built_ns) &&
           (!S_ISDIR(node->mode) || node->directory->dentries <= MOST_MOVED_DENTRIES);
}

/* Takes one step with what the node contains, and returns whether that was the last. */
static bool relocate_contents(struct store *store, struct node *node)
{
    if (S_ISDIR(node->mode))
        return directory_tidy(node);
    return !node_has_value(node) || value_relocate(&node->value, &store->tree.compacted_offset);
}

static void relocate(struct store *store, struct node *node)
{
    if (node->has_extras) {
        node->extras = relocated(node->extras, extras_bytes(node->extras->links));
        attributes_relocate(node);
    }
    if (may_move(node)) {
        node = relocated(node, sizeof *node);
        ids_update(&store->ids, node);
        if (S_ISDIR(node->mode))
            directory_relocate(node);
        for (uint32_t i = 0; i < node_links(node); i++)
            node_name(node, i)->node = node;
    }
    for (uint32_t i = 0; i < node_links(node) && node_parent(node); i++)
        dentry_relocate(store, node, i);
}

void store_begin_compacting(struct store *store)
{
    store->tree.uncompacted_slots = ids_last_slot(&store->ids);
}

bool store_compact_next(struct store *store)
{
    struct node *node = NULL;

    /* One step skips many vacant slots, but not so many that it becomes slow. */
    for (int passed = 0; store->tree.uncompacted_slots > 0 && passed < 256; passed++) {
        if ((node = ids_tenant(&store->ids, store->tree.uncompacted_slots)))
            break;
        store->tree.uncompacted_slots--;
    }
    if (node && relocate_contents(store, node)) {
        store->tree.compacted_offset = 0;
        relocate(store, node);
        store->tree.uncompacted_slots--;
    }
    return store->tree.uncompacted_slots > 0;
}
