#include "store/keyless.h"

#include "store/internal.h"

static bool is_keyless(const struct node *node)
{
    const struct directory *directory = node->directory;
    const struct defaults *defaults = &directory->defaults;

    return directory->entries == directory->keyless_entries && node_parent(node) &&
           !node->fixture && node->deadline_ns == NEVER && !defaults->ttl_ns &&
           !defaults->idle_ns && !defaults->pin;
}

/* Counts a directory at so many bytes, or with 0 not at all. Returns whether that is news above. */
static bool count(struct store *store, const struct node *node, const struct node *parent,
                  uint32_t bytes)
{
    struct directory *directory = node->directory;
    const int step = (bytes > 0) - (directory->keyless_bytes > 0);

    store->keyless_bytes += (uint64_t)bytes - directory->keyless_bytes;
    directory->keyless_bytes = bytes;
    if (step != 0)
        parent->directory->keyless_entries += (uint32_t)step;
    return step != 0;
}

void keyless_update(struct store *store, const struct node *directory)
{
    for (const struct node *parent; (parent = node_parent(directory)); directory = parent) {
        const uint64_t bytes =
            is_keyless(directory) ? node_cost(directory) + node_surcharge(store) : 0;

        if (!count(store, directory, parent, (uint32_t)bytes))
            return;
    }
}

void keyless_withdraw(struct store *store, const struct dentry *entry)
{
    if (count(store, entry->node, entry->parent, 0))
        keyless_update(store, entry->parent);
}
