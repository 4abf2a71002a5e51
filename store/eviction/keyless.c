/*
 * Counting the room that keyless directories take: those outside units with no builtin attributes,
 * and with nothing below them but more of their kind. Only the empty ones can be evicted, but all
 * must be counted, or a long chain of parents could hide behind each empty one and fill the store.
 */
#include "store/eviction/eviction.h"
#include "store/state.h"
#include "store/tree/tree.h"

static bool is_keyless(const struct store *store, const struct node *node)
{
    const struct directory *directory = node->directory;
    const struct defaults *defaults = &directory->defaults;

    return directory->dentries == directory->keyless_dentries && node_parent(node) &&
           !node->fixture && node->deadline_ns == NEVER &&
           (!defaults->ttl_ns || store->holds_copies) && !defaults->idle_ns && !defaults->pin &&
           !directory->group && !unit_of(store, node);
}

/*
 * Counts a directory as keyless at so many bytes, or with 0 as not keyless. Returns whether it
 * changed from one to the other, in which case its parent may have too.
 */
static bool count(struct store *store, const struct node *node, const struct node *parent,
                  uint32_t bytes)
{
    struct directory *directory = node->directory;
    const int step = (bytes > 0) - (directory->keyless_bytes > 0);

    budget_of(store, node)->keyless_bytes += (uint64_t)bytes - directory->keyless_bytes;
    directory->keyless_bytes = bytes;
    if (step != 0)
        parent->directory->keyless_dentries += (uint32_t)step;
    return step != 0;
}

void keyless_update(struct store *store, const struct node *directory)
{
    for (const struct node *parent; (parent = node_parent(directory)); directory = parent) {
        const uint64_t bytes =
            is_keyless(store, directory) ? node_cost(directory) + store->surcharge_bytes : 0;

        if (!count(store, directory, parent, (uint32_t)bytes))
            return;
    }
}

void keyless_withdraw(struct store *store, const struct dentry *dentry)
{
    if (count(store, dentry->node, dentry->parent, 0))
        keyless_update(store, dentry->parent);
}
