/* Building a store from a copy that cannot be trusted. transfer.h has the contracts. */
#include <errno.h>
#include <string.h>

#include "common/util.h"
#include "store/attributes/attributes.h"
#include "store/containers/ids.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/state.h"
#include "store/transfer.h"
#include "store/tree/tree.h"
#include "store/value/chunks.h"
#include "store/value/value.h"

/*
 * The most that the first release charged less for a directory or extras, and for a value's table
 * or a chunk. A store that was full then is let in whole, and is overdrawn until it needs room.
 */
#define RECORD_RISE 16
#define CHUNK_RISE  128

struct import import_begin(struct store *store)
{
    const struct import import = {.store = store, .size_bytes = store->settings.size_bytes};
    struct store_settings unlimited = store->settings;

    /* Nothing may be evicted for a key that is half built, so only trim() makes room. */
    unlimited.size_bytes = INT64_MAX;
    store_configure(store, &unlimited);
    if (store->disk)
        disk_begin_load(store->disk);
    store_hold(store, ids_tenant(&store->ids, STORE_ROOT_ID));
    return import;
}

void import_policy(struct import *import, const struct policy *policy,
                   const struct policy_state *state)
{
    policy_import(&import->store->budget, policy, state);
}

static bool is_known_type(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
           S_ISCHR(mode) || S_ISBLK(mode);
}

int import_node(struct import *import, const struct node_image *image, struct node **node)
{
    struct store *store = import->store;
    const struct node_spec spec = {.mode = image->mode, .device = image->size, .id = image->id};
    const uint32_t slot = ids_slot(image->id);

    if (slot < 1 || slot >= MOST_SLOTS || ids_tenant(&store->ids, slot) ||
        !is_known_type(image->mode) || image->size > INT64_MAX)
        return IMPORT_INVALID;
    import->is_oversize = false;
    *node = node_new(store, &store->budget, &spec, 0);
    if (!*node)
        return -ENOMEM;
    if (!S_ISDIR(image->mode) && image->idle_ns != NEVER && !extras_attach(store, *node))
        return -ENOMEM;
    import->slack_bytes += (*node)->has_extras ? extras_base_cost() : 0;
    return effort_set(store, *node, image->effort_ns, image->owns_effort);
}

int import_name(struct import *import, struct node *node, uint32_t parent_slot, const char *name)
{
    struct store *store = import->store;
    struct node *parent = ids_tenant(&store->ids, parent_slot);

    if (!parent || !S_ISDIR(parent->mode) || strchr(name, '/') ||
        (S_ISDIR(node->mode) && node_links(node)))
        return IMPORT_INVALID;
    if (node_links(node) && !node->has_extras && !extras_attach(store, node))
        return -ENOMEM;
    if (!dentry_add(store, parent, name, node))
        return -ENOMEM;
    /* A directory that closes a loop lies below itself, which drives its height to the limit. */
    return S_ISDIR(node->mode) && node->directory->height >= STORE_MOST_DEPTH ? IMPORT_INVALID : 0;
}

int import_attribute(struct import *import, struct node *node, const char *name, const char *value,
                     size_t length)
{
    const int error = attribute_put(import->store, node, name, value, length, 0);
    return error == 0 || error == -ENOMEM ? error : IMPORT_INVALID;
}

int import_chunk(struct import *import, struct node *node, uint64_t size, const struct chunk *chunk)
{
    struct value *value = &node->value;
    const uint64_t offset = chunk->offset;
    const uint64_t length = MIN(chunk->length, size - MIN(offset, size));
    const uint64_t reserved = chunk->length - length;

    if (!node_has_value(node) || offset > INT64_MAX - chunk->length + 1)
        return IMPORT_INVALID;
    import->rise_bytes += CHUNK_RISE;
    import->is_oversize |= value_cost(value) > import->size_bytes;
    if (import->is_oversize)
        return 0;

    const uint64_t old_cost = node_cost(node);
    const bool is_whole = value_write(value, offset, chunk->data, length) == length &&
                          value_write(value, offset + length, NULL, reserved) == reserved;
    node_recharge(import->store, node, old_cost);
    return is_whole ? 0 : -ENOMEM;
}

int import_value(struct import *import, struct node *node, uint64_t size, const char *data,
                 size_t length)
{
    struct value *value = &node->value;
    const uint64_t old_cost = node_cost(node);
    const bool is_whole = value_write(value, 0, data, length) == length &&
                          (value_size(value) >= size || value_truncate(value, size));

    while (value_take_dirty(value, NULL, NULL))
        continue;
    node_recharge(import->store, node, old_cost);
    if (import->store->disk && S_ISREG(node->mode) &&
        (value_tracks_chunks(value) || size > LARGEST_UNBACKED))
        return IMPORT_MISPLACED;
    return is_whole ? 0 : -ENOMEM;
}

int import_file(struct import *import, struct node *node, uint64_t size, uint64_t file_id)
{
    struct store *store = import->store;

    if (!store->disk)
        return IMPORT_MISPLACED;
    const int claim_error = disk_claim(store->disk, file_id);
    if (claim_error == -EEXIST || !S_ISREG(node->mode) || value_cost(&node->value) > 0 ||
        file_id > INT64_MAX)
        return IMPORT_INVALID;

    struct backing *backing =
        value_adopt_file(&node->value, disk_backings(store), node->id, file_id, size);
    if (!backing)
        return -ENOMEM;
    backing->exists = !claim_error;
    return 0;
}

int import_blocks(struct import *import, struct node *node, struct range run)
{
    if (run.start > run.end || run.end > block_end(INT64_MAX))
        return IMPORT_INVALID;

    const uint64_t old_cost = node_cost(node);
    const uint64_t length = run.end - run.start;
    const bool is_whole = value_write(&node->value, run.start, NULL, length) == length;
    node_recharge(import->store, node, old_cost);
    return is_whole ? 0 : -ENOMEM;
}

static void import_defaults(struct defaults *defaults, const struct node_image *image)
{
    *defaults = (struct defaults){image->ttl_ns, image->idle_ns, PIN_UNSET};
    if (image->pinned)
        defaults->pin = PIN_ON;
    else if (image->owns_pin)
        defaults->pin = PIN_OFF;
}

static void import_key(struct node *node, const struct node_image *image)
{
    node->ttl_ns = image->ttl_ns;
    if (node->has_extras) {
        node->extras->idle_ns = image->idle_ns;
        node->extras->closed_ns = image->closed_ns;
    }
    node->owns_idle = image->owns_idle;
    node->owns_pin = image->owns_pin;
    node->pinned = image->pinned;
}

void import_image(struct node *node, const struct node_image *image)
{
    node->mode = (uint16_t)image->mode;
    node->uid = image->uid;
    node->gid = image->gid;
    node->atime_ns = image->atime_ns;
    node->mtime_ns = image->mtime_ns;
    node->ctime_ns = image->ctime_ns;
    node->deadline_ns = image->deadline_ns;
    node->rank = image->rank;
    node->source = FROM_DIRECTORY;
    if (image->owns_ttl)
        node->source = FROM_OWN_TTL;
    else if (image->owns_date)
        node->source = FROM_OWN_DATE;

    if (S_ISDIR(node->mode))
        import_defaults(&node->directory->defaults, image);
    else
        import_key(node, image);
}

/* Counts what a node that has all its parts may cost more than it did in the first release. */
static void count_rise(struct import *import, const struct node *node)
{
    import->rise_bytes += S_ISDIR(node->mode) ? RECORD_RISE : 0;
    import->rise_bytes += node->has_extras ? RECORD_RISE : 0;
    import->rise_bytes +=
        node_has_value(node) && value_tracks_chunks(&node->value) ? CHUNK_RISE : 0;
}

void import_finish_directory(struct import *import, struct node *node)
{
    count_rise(import, node);
    node_reindex_or_free(import->store, node); /* Its hold keeps it. */
}

int import_group(struct import *import, struct node *node, const struct group_image *image)
{
    struct store *store = import->store;
    const int64_t least_depth = node->id == STORE_ROOT_ID && image->unit_depth == 0 ? 1 : -1;

    if (!node_links(node) || image->unit_depth < least_depth ||
        image->unit_depth > STORE_MOST_DEPTH || (image->size_bytes && node->id == STORE_ROOT_ID))
        return IMPORT_INVALID;
    if (!group_attach(store, node))
        return -ENOMEM;
    import->slack_bytes += group_cost();
    group_of(node)->unit_depth = (int16_t)image->unit_depth;
    group_of(node)->policy = image->policy;
    if (!image->size_bytes || expire_is_gone(store, node))
        return 0;

    const int error = budget_import(store, node, image->size_bytes);
    if (error)
        return error == -ENOMEM ? error : IMPORT_INVALID;
    policy_import(group_of(node)->budget, image->ranked_by, &image->policy_state);
    return 0;
}

/* Puts every directory in its groups. They come in no order, so each may stir those below it. */
static int group_directories(struct store *store)
{
    int result = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids) && result == 0; slot++) {
        struct node *node = ids_tenant(&store->ids, slot);

        if (!node || !group_of(node))
            continue;
        result = groups_update(store, node, node_parent(node));
        if (result == 0 && budget_size_of(node) && (result = groups_reserve_stale(store)) == 0)
            groups_mark_stale(store, node);
        while (result == 0 && groups_are_stale(store))
            result = MIN(groups_update_next(store), 0);
    }
    export_finish_units(store);
    return result;
}

int import_end_directories(struct import *import)
{
    struct store *store = import->store;

    if (!budgets_fit_in(store, import->size_bytes))
        return IMPORT_OVERCOMMITTED;
    const int error = group_directories(store);
    import->directory_bytes = store_report(store).used_bytes;
    return error;
}

void import_unit(struct import *import, struct node *node, const struct group_image *image)
{
    struct store *store = import->store;

    if (!image->is_unit || !node_is_unit(node))
        return;
    struct unit *unit = &group_of(node)->unit;

    node->rank = image->rank;
    unit->ttl_ns = image->ttl_ns;
    unit->filled_ns = image->filled_ns;
    unit->idle_ns = image->idle_ns;
    unit->closed_ns = image->closed_ns;
    if (image->is_partial)
        unit_doom(store, node, 0);
    expiry_note_moved_tree(&store->expiry);
    node_reindex_or_free(store, node); /* Its hold keeps it. */
}

/*
 * Evicts until the keys so far fit in their budget. The latest goes first if it can never fit. A
 * unit cannot be judged until all of it has come, and so waits for the end.
 */
static int trim(struct import *import, uint64_t latest_id)
{
    struct store *store = import->store;
    struct node *node = store_find(store, latest_id); /* This frees it if it is dead. */

    if (!node)
        return 0;
    struct budget *budget = budget_of(store, node);
    const bool is_member = unit_of(store, node) != NULL;

    if (import->is_oversize || node_cost(node) > import->size_bytes) {
        if (is_member ? node->pinned : node->pool == POOL_NONE)
            return IMPORT_TOO_LARGE;
        node_remove_or_free(store, node, EVICTED);
    } else if (is_member) {
        import->directory_bytes += node_cost(node) + store->surcharge_bytes;
    }

    if (store->disk && !disk_trim_memory(store, import->directory_bytes))
        return IMPORT_TOO_LARGE;
    /* A directory's budget is the size that it was, so what was saved in it fits. */
    if (budget != &store->budget)
        return 0;
    const uint64_t room_bytes =
        import->size_bytes - budgets_reserved(store) + import->directory_bytes + import->rise_bytes;
    while (budget_usage(budget) > room_bytes) {
        if (!evict_live(store, budget, room_bytes, 0))
            return IMPORT_TOO_LARGE;
    }
    return 0;
}

int import_finish_key_or_free(struct import *import, struct node *node)
{
    struct store *store = import->store;
    const uint64_t id = node->id;

    count_rise(import, node);
    for (uint32_t i = 0; i < node_links(node); i++) {
        if (groups_update(store, node, node_name(node, i)->parent) != 0)
            return -ENOMEM;
    }
    budget_note_overdraft(store, budget_of(store, node));
    policy_adopt(store, node);
    store_unhold(store, node);
    return trim(import, id);
}

int import_end(struct import *import)
{
    struct store *store = import->store;
    int result = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (!node || !node->holds)
            continue;
        if (node_is_unit(node))
            policy_adopt(store, node);
        store_unhold(store, node);
    }
    policy_end_adoption(store);
    while (store_expire_next(store) || budgets_free_next(store))
        continue;
    if (store->disk)
        disk_end_load(store);
    if (store_evictions(store) == 0)
        (void)budgets_overdraw(store, import->size_bytes, import->rise_bytes);
    while (store->settings.size_bytes > import->size_bytes &&
           (result = store_shrink(store, import->size_bytes)) > 0)
        continue;
    if (store->disk && !disk_trim_memory(store, 0))
        return IMPORT_TOO_LARGE;
    ids_chain_vacancies(&store->ids);
    if (result >= 0 ||
        budgets_overdraw(store, import->size_bytes, import->rise_bytes + import->slack_bytes))
        return 0;
    return IMPORT_TOO_LARGE;
}
