/* The tree's beginning and end. */
#include "store/tree/tree.h"

#include <errno.h>
#include <stdlib.h>

#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"

int tree_init(struct store *store, const struct store_config *config)
{
    store->tree.owner = config->owner;
    store->tree.names.seed = config->seed;

    struct node *root = node_new(store, &store->budget, &config->root, 0);
    if (!root)
        return -ENOMEM;
    /* The root's name is empty, has no parent, and is not in the index. */
    root->name = calloc(1, sizeof *root->name + 1);
    if (!root->name)
        return -ENOMEM;
    root->name->node = root;
    node_charge(store, root, names_cost(0));
    root->directory->defaults = config->root_defaults;
    store_unhold(store, root);
    return 0;
}

void tree_free(struct store *store)
{
    const struct node *root = ids_find(&store->ids, STORE_ROOT_ID);
    struct dentry *root_name = root ? node_name(root, 0) : NULL;
    struct names *names = &store->tree.names;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (!node)
            continue;
        pool_abandon(node);
        node_free(store, node);
    }
    for (size_t i = 0; i < NAME_TABLES; i++) {
        while (names->tables[i])
            names_remove_and_free(names, names->tables[i]);
    }
    free(root_name);
}

bool store_is_shared(const struct store *store)
{
    return store->tree.shared_directories > 0;
}
