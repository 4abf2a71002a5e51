/* Showing the store's nodes to whoever keeps a copy of them. transfer.h has the contracts. */
#include <assert.h>

#include "store/attributes/attributes.h"
#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/transfer.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

void export_listen(struct store *store, const struct change_listener *listener)
{
    assert(store->surcharge_bytes && !store->listener.changed);
    store->listener = *listener;
}

void *export_listener_context(const struct store *store)
{
    return store->listener.context;
}

struct instant export_now(const struct store *store)
{
    return store->now;
}

const struct policy *export_policy(const struct store *store, struct policy_state *state)
{
    return policy_export(&store->budget, state);
}

uint32_t export_last_slot(const struct store *store)
{
    return ids_last_slot(&store->ids);
}

struct node *export_node_in(const struct store *store, uint32_t slot)
{
    return ids_tenant(&store->ids, slot);
}

uint32_t export_slot(const struct node *node)
{
    return ids_slot(node->id);
}

static void export_defaults(const struct defaults *defaults, struct node_image *image)
{
    image->ttl_ns = defaults->ttl_ns;
    image->idle_ns = defaults->idle_ns;
    image->owns_pin = defaults->pin != PIN_UNSET;
    image->pinned = defaults->pin == PIN_ON;
}

static void export_key(const struct store *store, const struct node *node, struct node_image *image)
{
    image->size = node_has_value(node) ? value_size(&node->value) : node->device;
    image->ttl_ns = node->ttl_ns;
    image->idle_ns = lifetime_idle(node);
    if (image->idle_ns != NEVER)
        image->closed_ns =
            node->opens || node->unopened ? store->now.boot_ns : node->extras->closed_ns;
    image->owns_idle = node->owns_idle;
    image->owns_pin = node->owns_pin;
    image->pinned = node->pinned;
}

struct node_image export_image(const struct store *store, const struct node *node)
{
    struct node_image image = {
        .id = node->id,
        .mode = node->mode,
        .uid = node->uid,
        .gid = node->gid,
        .atime_ns = node->atime_ns,
        .mtime_ns = node->mtime_ns,
        .ctime_ns = node->ctime_ns,
        .deadline_ns = lifetime_fixed(store, node),
        .closed_ns = NEVER,
        .rank = node_is_unit(node) ? store->now.boot_ns : node->rank,
        .effort_ns = effort_of(store, node) > LEAST_EFFORT ? effort_of(store, node) : 0,
        .owns_effort = effort_is_own(store, node),
        .owns_ttl = node->source == FROM_OWN_TTL,
        .owns_date = node->source == FROM_OWN_DATE,
    };

    if (S_ISDIR(node->mode))
        export_defaults(&node->directory->defaults, &image);
    else
        export_key(store, node, &image);
    return image;
}

bool export_group(const struct store *store, const struct node *node, struct group_image *image)
{
    const struct group *group = group_of(node);

    if (!group || !node_links(node))
        return false;
    *image = (struct group_image){
        .unit_depth = group->unit_depth,
        .policy = group->policy,
        .size_bytes = budget_saved_size(store, node),
        .is_unit = group->is_unit,
    };
    if (image->size_bytes)
        image->ranked_by = policy_export(group->budget, &image->policy_state);
    if (group->is_unit) {
        const struct unit *unit = &group->unit;

        image->is_partial = unit->built_ns || unit->unsaved || unit->doomed_ns != NEVER;
        image->rank = node->rank;
        image->ttl_ns = unit->ttl_ns;
        image->filled_ns = unit->fills ? store->now.boot_ns : unit->filled_ns;
        image->idle_ns = unit->idle_ns;
        image->closed_ns = unit->opens ? store->now.boot_ns : unit->closed_ns;
    }
    return true;
}

const char *export_name(const struct node *node, uint32_t index, uint32_t *parent_slot)
{
    const struct dentry *dentry = node_name(node, index);

    if (!dentry || !dentry->parent)
        return NULL;
    *parent_slot = export_slot(dentry->parent);
    return dentry->name;
}

void export_attributes(const struct node *node, attribute_reader *take, void *context)
{
    attributes_read(node, take, context);
}

const struct value *export_value(const struct node *node)
{
    return node_has_value(node) ? &node->value : NULL;
}

struct value *export_value_in(struct store *store, uint32_t slot)
{
    struct node *node = export_node_in(store, slot);
    return node && node_has_value(node) ? &node->value : NULL;
}

bool export_is_in_tree(const struct node *node)
{
    if (node->fixture)
        return false;
    if (node_links(node))
        return !node->staged;
    return S_ISDIR(node->mode) && node->directory->dentries;
}

bool export_is_filling(const struct node *node)
{
    return node_is_filling(node);
}

bool export_is_unopened(const struct node *node)
{
    return node->unopened;
}

bool export_is_sliding(const struct node *node)
{
    if (node_is_unit(node))
        return unit_deadline(node, 0) != unit_deadline(node, NEVER);
    return node->opens && (node->paused || lifetime_idle(node) != NEVER);
}

bool export_has_lists(const struct node *node)
{
    return node_links(node) > 1 || (node->has_extras && node->extras->attributes);
}

uint64_t export_cost(const struct node *node)
{
    return node_cost(node);
}

uint64_t export_lists_cost(const struct node *node)
{
    return node->has_extras ? node->extras->cost : 0;
}

bool export_has_room(struct store *store, const struct node *node, uint64_t bytes)
{
    return bytes <= store_report_budget(store, node).room_bytes;
}

void export_note_unsaved(struct store *store, const struct node *node, bool is_unsaved)
{
    unit_note_unsaved(store, node, is_unsaved);
}

void export_finish_units(struct store *store)
{
    while (groups_update_next(store) > 0)
        continue;
    while (unit_finish_next(store, NEVER))
        continue;
}

void export_lapse_fill(struct store *store, struct node *node)
{
    lifetime_lapse(store, node);
}

void export_drop_references(struct node *node)
{
    node->references = 0;
}
