/* Making nodes, and adding and removing their names at the user's request. */
#include <errno.h>
#include <string.h>

#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/file/file.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

/* Checks that a name is free. */
static int prepare_new_name(struct store *store, struct node *parent, const char *name)
{
    struct dentry *existing;
    const int error = tree_prepare_name(store, parent, name, &existing);
    return !error && existing ? -EEXIST : error;
}

static int add_name(struct store *store, struct node *parent, const char *name, struct node *node)
{
    if (groups_prepare(store, node, parent) != 0)
        return -ENOMEM;
    const struct dentry *dentry = dentry_add(store, parent, name, node);
    if (!dentry)
        return -ENOMEM;

    (void)groups_update(store, node, parent); /* It cannot fail once it is prepared. */
    if (node_is_unit(node)) {
        policy_notify(store, node, KEY_CREATED);
        unit_note_change(store, node);
    } else if (!S_ISDIR(node->mode)) {
        unit_note_fill(store, node);
    }
    if (!node->fixture)
        tree_stamp(store, parent, node);
    if (!S_ISDIR(node->mode) && (node_links(node) > 1 || !S_ISREG(node->mode)))
        event_for_name(store, CAUSE_SET, dentry); /* A new file is announced when it is closed. */
    return 0;
}

/* Whether a new node needs extras, to store an idle time or the time at which its fill lapses. */
static bool needs_extras(const struct store *store, const struct node *parent,
                         const struct node_spec *spec)
{
    return (S_ISREG(spec->mode) && !spec->opens_at_once) ||
           ((S_ISREG(spec->mode) || S_ISLNK(spec->mode)) && lifetime_gives_idle(store, parent));
}

static int add_node(struct store *store, struct budget *budget, struct node *parent,
                    const char *name, const struct node_spec *spec, uint8_t fixture,
                    struct node **added)
{
    struct node *node = node_new(store, budget, spec, fixture);
    if (!node)
        return -ENOMEM;

    const bool is_ready =
        (fixture || !needs_extras(store, parent, spec) || extras_attach(store, node)) &&
        (!S_ISLNK(spec->mode) || file_write_target(store, node, spec->target));
    const int error = is_ready ? add_name(store, parent, name, node) : -ENOMEM;
    if (!error && node_has_value(node) && !fixture) {
        node->changed = S_ISREG(node->mode);
        if (S_ISREG(node->mode))
            lifetime_begin_unopened(store, node);
        else
            lifetime_begin(store, node);
        policy_notify(store, node, KEY_CREATED);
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

    int error = prepare_new_name(store, parent, name);
    if (!error && S_ISDIR(spec->mode))
        error = tree_check_depth(parent, NULL);
    if (error)
        return error;

    uint64_t bytes = node_base_cost(spec->mode) + store->surcharge_bytes + names_cost(strlen(name));
    if (S_ISLNK(spec->mode))
        bytes += value_write_growth(&(struct value){0}, 0, spec->target, strlen(spec->target));
    if (needs_extras(store, parent, spec))
        bytes += extras_base_cost();
    if (S_ISDIR(spec->mode) && groups_makes_units(parent))
        bytes += group_cost();
    struct budget *budget = budget_below(store, spec->destination ? spec->destination : parent);

    store_hold(store, parent);
    error = evict_make_room(store, budget, bytes, true);
    store_unhold(store, parent);
    if (error)
        return error;

    struct node_spec inherited = *spec;
    if (parent->mode & S_ISGID) {
        inherited.gid = parent->gid;
        inherited.mode |= S_ISDIR(spec->mode) ? S_ISGID : 0;
    }
    return add_node(store, budget, parent, name, &inherited, 0, node);
}

int store_add_fixture(struct store *store, struct node *parent, const char *name,
                      const struct node_spec *spec, uint8_t tag, struct node **node)
{
    return add_node(store, &store->budget, parent, name, spec, tag, node);
}

void store_discard(struct store *store, struct node *node)
{
    node_remove_or_free(store, node, ABANDONED);
}

int store_link(struct store *store, struct node *node, struct node *parent, const char *name)
{
    if (node->fixture || node->staged || parent->fixture || S_ISDIR(node->mode))
        return -EPERM;
    if (!node_links(node) || store_is_dead(store, node))
        return -ENOENT;
    if (node_links(node) >= STORE_MOST_LINKS)
        return -EMLINK;

    int error = prepare_new_name(store, parent, name);
    if (!error)
        error = tree_check_boundary(store, node_parent(node), parent);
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
    struct dentry *dentry;
    int error = tree_find(store, parent, name, &dentry);
    if (!error)
        error = tree_check_removal(store, dentry->node, as_directory);
    if (error)
        return error;

    struct node *node = dentry->node;
    event_for_name(store, CAUSE_DELETED, dentry);
    store_hold(store, node);
    dentry_free(store, dentry);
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
