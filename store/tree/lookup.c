/* Finding names, and the checks that come before changing one. A dead key's name counts as free. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "store/expiry/expiry.h"
#include "store/runs.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"

int tree_find(struct store *store, struct node *parent, const char *name, struct dentry **dentry)
{
    if (!S_ISDIR(parent->mode))
        return -ENOTDIR;
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    if (expire_is_gone(store, parent))
        return -ENOENT;
    struct dentry *found = names_find(&store->tree.names, parent, name);
    if (!found || expire_check_or_free(store, found->node))
        return -ENOENT;
    *dentry = found;
    return 0;
}

int tree_prepare_name(struct store *store, struct node *parent, const char *name,
                      struct dentry **dentry)
{
    if (parent->fixture && parent->fixture != FIXTURE_STAGING)
        return -EPERM;
    if (expire_is_gone(store, parent))
        return -ENOENT;

    *dentry = NULL;
    const int error = tree_find(store, parent, name, dentry);
    if (error != -ENOENT)
        return error;

    /* If the name is still there, a hold has kept it for a dead node. */
    const struct dentry *held = names_find(&store->tree.names, parent, name);
    if (held)
        node_remove_or_free(store, held->node, EXPIRED_LAZY);
    return 0;
}

int tree_check_removal(struct store *store, struct node *node, bool as_directory)
{
    if (node->fixture)
        return -EPERM;
    if (!S_ISDIR(node->mode))
        return as_directory ? -ENOTDIR : 0;
    if (!as_directory)
        return -EISDIR;

    for (const struct dentry *dentry; (dentry = directory_last(node));) {
        if (!store_is_dead(store, dentry->node))
            return -ENOTEMPTY;
        if (turn_is_over(store))
            return -EAGAIN;
        node_remove_or_free(store, dentry->node, EXPIRED_LAZY);
    }
    return 0;
}

bool tree_is_within(const struct node *directory, const struct node *ancestor)
{
    while (directory && directory != ancestor)
        directory = node_parent(directory);
    return directory != NULL;
}

int tree_check_boundary(const struct store *store, const struct node *from_parent,
                        const struct node *to_parent)
{
    return budget_directory_above(store, from_parent) == budget_directory_above(store, to_parent)
               ? 0
               : -EXDEV;
}

static uint32_t depth_of(const struct node *directory)
{
    uint32_t depth = 0;

    while ((directory = node_parent(directory)))
        depth++;
    return depth;
}

int tree_check_depth(const struct node *parent, const struct node *node)
{
    if (node && !S_ISDIR(node->mode))
        return 0;
    const uint32_t height = node ? node->directory->height : 0;
    return depth_of(parent) + 1 + height > STORE_MOST_DEPTH ? -ENAMETOOLONG : 0;
}

void tree_stamp(struct store *store, struct node *parent, struct node *node)
{
    parent->mtime_ns = store->now.wall_ns;
    node_stamp(store, parent);
    node_stamp(store, node);
    unit_note_change(store, parent);
}

struct node *store_peek(struct store *store, struct node *parent, const char *name)
{
    struct dentry *dentry;
    return tree_find(store, parent, name, &dentry) == 0 ? dentry->node : NULL;
}

int store_lookup(struct store *store, struct node *parent, const char *name, struct node **node,
                 bool *may_revive)
{
    struct dentry *dentry;
    const int error = tree_find(store, parent, name, &dentry);

    *may_revive = error == -ENOENT && names_find(&store->tree.names, parent, name);
    if (error == -ENOENT && !runs_is_own_lookup(parent, name))
        budget_counters(budget_below(store, parent))->misses++;
    if (!error)
        *node = dentry->node;
    return error;
}
