#include "store/attributes/plain.h"
#include "tests/unit/unit.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t sum, const void *data, size_t length)
{
    return XXH3_64bits_withSeed(data, length, sum);
}

uint64_t value_digest(const struct node *node)
{
    static char contents[4 * VALUE_WINDOW];
    const size_t done =
        node_has_value(node) ? copy_value(&node->value, contents, sizeof contents) : 0;

    return mix(node_has_value(node) ? value_size(&node->value) : 0, contents, done);
}

uint64_t node_digest(const struct store *store, const struct node *node)
{
    const struct defaults *defaults = S_ISDIR(node->mode) ? &node->directory->defaults : NULL;
    const struct group *group = defaults ? node->directory->group : NULL;
    const int64_t facts[] = {
        node->mode,
        node->uid,
        node->gid,
        node->mtime_ns,
        node->ctime_ns,
        node->source,
        lifetime_own(store, node),
        lifetime_idle(node),
        node->pinned,
        node->owns_pin,
        node->owns_idle,
        defaults ? defaults->ttl_ns : node->ttl_ns,
        defaults ? defaults->idle_ns : 0,
        defaults ? defaults->pin : 0,
        (int64_t)budget_saved_size(store, node),
        group ? group->unit_depth : NO_UNIT_DEPTH,
        group && group->policy ? group->policy - policies : -1,
        group && group->is_unit,
        effort_of(store, node),
        effort_is_own(store, node),
        node_has_value(node) ? (int64_t)value_data_cost(&node->value) : 0,
    };
    uint64_t sum = mix(value_digest(node), facts, sizeof facts);

    for (const struct attribute *each = node->has_extras ? node->extras->attributes : NULL; each;
         each = each->next)
        sum = mix(sum, each->name, strlen(each->name) + 1 + each->length);
    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct dentry *dentry = node_name(node, i);
        if (dentry->parent && !expire_is_gone(store, dentry->parent))
            sum = mix(sum ^ dentry->parent->id, dentry->name, strlen(dentry->name));
    }
    return sum;
}

uint64_t store_digest(const struct store *store)
{
    uint64_t sum = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        sum += node ? node_digest(store, node) : 0;
    }
    return sum;
}
