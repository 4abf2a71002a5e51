/* Looking up, making and removing names. A dead key's name counts as free. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "store/internal.h"

int tree_find(struct store *store, struct node *parent, const char *name, struct dentry **entry)
{
    if (!S_ISDIR(parent->mode))
        return -ENOTDIR;
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    if (expire_is_gone(store, parent))
        return -ENOENT;
    struct dentry *found = names_find(&store->names, parent, name);
    if (!found || expire_check(store, found->node))
        return -ENOENT;
    *entry = found;
    return 0;
}

int tree_claim(struct store *store, struct node *parent, const char *name, struct dentry **entry)
{
    if (parent->fixture && parent->fixture != FIXTURE_STAGING)
        return -EPERM;
    if (expire_is_gone(store, parent))
        return -ENOENT;

    *entry = NULL;
    const int error = tree_find(store, parent, name, entry);
    if (error != -ENOENT)
        return error;

    const struct dentry *held = names_find(&store->names, parent, name);
    if (held)
        node_remove(store, held->node, EXPIRED_LAZY);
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

    for (const struct dentry *entry; (entry = directory_last(node));) {
        if (!store_is_dead(store, entry->node))
            return -ENOTEMPTY;
        if (turn_is_over(store))
            return -EAGAIN;
        node_remove(store, entry->node, EXPIRED_LAZY);
    }
    return 0;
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
}

int store_lookup(struct store *store, struct node *parent, const char *name, struct node **node,
                 bool *may_revive)
{
    struct dentry *entry;
    const int error = tree_find(store, parent, name, &entry);

    *may_revive = error == -ENOENT && names_find(&store->names, parent, name);
    store->counters.misses += error == -ENOENT && !parent->fixture;
    if (!error)
        *node = entry->node;
    return error;
}

/* Checks that a name is free. */
static int claim_new(struct store *store, struct node *parent, const char *name)
{
    struct dentry *existing;
    const int error = tree_claim(store, parent, name, &existing);
    return !error && existing ? -EEXIST : error;
}

static int add_name(struct store *store, struct node *parent, const char *name, struct node *node)
{
    const struct dentry *entry = entry_add(store, parent, name, node);
    if (!entry)
        return -ENOMEM;
    if (!node->fixture)
        tree_stamp(store, parent, node);
    if (!S_ISDIR(node->mode) && (node_links(node) > 1 || !S_ISREG(node->mode)))
        event_for_name(store, CAUSE_SET, entry); /* A new file is announced when it is closed. */
    return 0;
}

/* To keep its idle time, or the time when its fill lapses. */
static bool needs_extras(const struct node *parent, const struct node_spec *spec)
{
    return (S_ISREG(spec->mode) && !spec->opens_at_once) ||
           ((S_ISREG(spec->mode) || S_ISLNK(spec->mode)) && lifetime_gives_idle(parent));
}

static bool write_target(struct store *store, struct node *link, const char *target)
{
    const uint64_t old_cost = node_cost(link);
    const bool is_whole = value_write(&link->value, 0, target, strlen(target)) == strlen(target);

    node_recharge(store, link, old_cost);
    return is_whole;
}

static int add_node(struct store *store, struct node *parent, const char *name,
                    const struct node_spec *spec, uint8_t fixture, struct node **added)
{
    struct node *node = node_new(store, spec, fixture);
    if (!node)
        return -ENOMEM;

    const bool is_ready = (fixture || !needs_extras(parent, spec) || extras_attach(store, node)) &&
                          (!S_ISLNK(spec->mode) || write_target(store, node, spec->target));
    const int error = is_ready ? add_name(store, parent, name, node) : -ENOMEM;
    if (!error && node_has_value(node) && !fixture) {
        node->changed = S_ISREG(node->mode);
        (S_ISREG(node->mode) ? lifetime_begin_unclaimed : lifetime_begin)(store, node);
        evict_note(store, node, KEY_CREATED);
    }
    if (!error)
        *added = node;
    store_unhold(store, node);
    return error;
}

int store_create(struct store *store, struct node *parent, const char *name,
                 const struct node_spec *spec, struct node **node)
{
    if (parent->fixture && !S_ISREG(spec->mode))
        return -EPERM;

    int error = claim_new(store, parent, name);
    if (!error && S_ISDIR(spec->mode))
        error = tree_check_depth(parent, NULL);
    if (error)
        return error;

    uint64_t bytes = node_base_cost(spec->mode) + node_surcharge(store) + names_cost(strlen(name));
    if (S_ISLNK(spec->mode))
        bytes += value_write_growth(&(struct value){0}, 0, spec->target, strlen(spec->target));
    if (needs_extras(parent, spec))
        bytes += extras_base_cost();
    store_hold(store, parent);
    error = evict_make_room(store, bytes, true);
    store_unhold(store, parent);
    if (error)
        return error;

    struct node_spec placed = *spec;
    if (parent->mode & S_ISGID) {
        placed.gid = parent->gid;
        placed.mode |= S_ISDIR(spec->mode) ? S_ISGID : 0;
    }
    return add_node(store, parent, name, &placed, 0, node);
}

int store_add_fixture(struct store *store, struct node *parent, const char *name,
                      const struct node_spec *spec, uint8_t tag, struct node **node)
{
    return add_node(store, parent, name, spec, tag, node);
}

void store_remove_fixture(struct store *store, struct node *node)
{
    node_remove(store, node, ABANDONED);
}

int store_link(struct store *store, struct node *node, struct node *parent, const char *name)
{
    if (node->fixture || node->staged || parent->fixture || S_ISDIR(node->mode))
        return -EPERM;
    if (!node_links(node) || store_is_dead(store, node))
        return -ENOENT;
    if (node_links(node) >= STORE_MOST_LINKS)
        return -EMLINK;

    int error = claim_new(store, parent, name);
    if (error)
        return error;

    store_hold(store, node);
    store_hold(store, parent);
    error = extras_ensure(store, node, names_cost(strlen(name)), true);
    if (!error)
        error = add_name(store, parent, name, node);
    store_unhold(store, parent);
    store_unhold(store, node);
    return error;
}

static int remove_name(struct store *store, struct node *parent, const char *name,
                       bool as_directory)
{
    struct dentry *entry;
    int error = tree_find(store, parent, name, &entry);
    if (!error)
        error = tree_check_removal(store, entry->node, as_directory);
    if (error)
        return error;

    struct node *node = entry->node;
    event_for_name(store, CAUSE_DELETED, entry);
    store_hold(store, node);
    entry_delete(store, entry);
    tree_stamp(store, parent, node);
    store_unhold(store, node);
    return 0;
}

int store_unlink(struct store *store, struct node *parent, const char *name)
{
    return remove_name(store, parent, name, false);
}

int store_rmdir(struct store *store, struct node *parent, const char *name)
{
    return remove_name(store, parent, name, true);
}
