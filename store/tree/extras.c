/* The part of a node that most do without: attributes, an idle time, and more than one name. */
#include <errno.h>
#include <stdlib.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/eviction/eviction.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"

size_t extras_bytes(uint32_t links)
{
    return sizeof(struct extras) + MAX(links, 1) * sizeof(struct dentry *);
}

/* This covers the pointer to the first name. Each further name pays for its own. */
uint32_t extras_base_cost(void)
{
    return (uint32_t)allocation_cost(extras_bytes(1));
}

bool extras_attach(struct store *store, struct node *node)
{
    struct extras *extras = calloc(1, extras_bytes(1));
    if (!extras)
        return false;
    extras->idle_ns = NEVER;
    if (node->name) {
        extras->names[extras->links++] = node->name;
        extras->cost = names_cost(node->name->hh.keylen);
    }
    node->extras = extras;
    node->has_extras = true;
    node_charge(store, node, extras_base_cost());
    return true;
}

int extras_ensure(struct store *store, struct node *node, uint64_t other_bytes, bool may_evict)
{
    const int error =
        evict_make_room(store, budget_of(store, node),
                        other_bytes + (node->has_extras ? 0 : extras_base_cost()), may_evict);
    if (error)
        return error;
    return node->has_extras || extras_attach(store, node) ? 0 : -ENOMEM;
}

bool extras_fit_names(struct node *node, uint32_t links)
{
    struct extras *extras = realloc(node->extras, extras_bytes(links));
    if (extras)
        node->extras = extras;
    return extras != NULL;
}
