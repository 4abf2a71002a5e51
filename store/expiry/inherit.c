/*
 * What a key takes from its directories' defaults, and from its predecessor, in a fill or a rename.
 */
#include <stdlib.h>

#include "store/expiry/expiry.h"
#include "store/expiry/lifetime.h"
#include "store/state.h"
#include "store/tree/tree.h"

/* How long a file made by mknod waits for the open that writes it. */
#define OPENING_WINDOW SECOND

/*
 * The defaults in force in a directory. For each, the nearest directory that sets it wins. A
 * staging directory supplies none.
 */
static struct defaults defaults_above(const struct node *directory)
{
    struct defaults found = {0};

    for (const struct node *above = directory; above && !above->fixture;
         above = node_parent(above)) {
        const struct defaults *each = &above->directory->defaults;
        found.ttl_ns = found.ttl_ns ?: each->ttl_ns;
        found.idle_ns = found.idle_ns ?: each->idle_ns;
        found.pin = found.pin ?: each->pin;
    }
    return (struct defaults){found.ttl_ns ?: NEVER, found.idle_ns ?: NEVER, found.pin};
}

/* What a directory's files inherit. In a unit, the deadlines are the unit's and not theirs. */
static struct defaults defaults_in(const struct store *store, const struct node *directory)
{
    const struct defaults defaults = defaults_above(directory);

    return unit_covers(store, directory) ? (struct defaults){NEVER, NEVER, defaults.pin} : defaults;
}

bool lifetime_gives_idle(const struct store *store, const struct node *directory)
{
    return defaults_in(store, directory).idle_ns != NEVER;
}

int lifetime_prepare(struct store *store, struct node *node, const struct node *directory,
                     const struct node *replaced)
{
    if (node->has_extras || !node_has_value(node) ||
        !(lifetime_gives_idle(store, directory) || (replaced && lifetime_idle(replaced) != NEVER)))
        return 0;
    return extras_ensure(store, node, 0, true);
}

/* A default TTL, shortened at random by the jitter so that keys written together die apart. */
static struct lifetime inherited_ttl(struct store *store, int64_t ttl_ns)
{
    if (ttl_ns != NEVER && store->settings.jitter > 0)
        ttl_ns -= (int64_t)((double)ttl_ns * store->settings.jitter * erand48(store->random_state));
    return paused_ttl(ttl_ns, FROM_DIRECTORY);
}

int64_t store_default_ttl(struct store *store, const struct node *directory)
{
    return inherited_ttl(store, defaults_in(store, directory).ttl_ns).ttl_ns;
}

static void inherit_idle_and_pin(struct store *store, struct node *node,
                                 const struct defaults *defaults)
{
    if (!node->owns_idle)
        lifetime_set_idle(store, node, defaults->idle_ns, false);
    if (!node->owns_pin)
        node->pinned = defaults->pin == PIN_ON;
}

/* What a fill makes of the lifetime of a key that exists. */
static struct lifetime refilled(struct store *store, struct lifetime old, int64_t default_ttl_ns)
{
    if (store->settings.overwrite == OVERWRITE_KEEP)
        return old;
    if (store->settings.overwrite == OVERWRITE_RENEW) {
        if (old.source == FROM_OWN_TTL)
            return paused_ttl(old.ttl_ns, FROM_OWN_TTL);
        if (old.source == FROM_OWN_DATE && default_ttl_ns == NEVER)
            return old;
    }
    return inherited_ttl(store, default_ttl_ns);
}

void lifetime_move(struct store *store, struct node *node)
{
    if (!node_has_value(node))
        return;
    const struct defaults defaults = defaults_in(store, node_parent(node));
    if (node->source == FROM_DIRECTORY)
        lifetime_assign(store, node, inherited_ttl(store, defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_begin(struct store *store, struct node *node)
{
    node->source = FROM_DIRECTORY;
    node->owns_idle = node->owns_pin = false;
    lifetime_move(store, node);
}

void lifetime_begin_unopened(struct store *store, struct node *node)
{
    node->unopened = true;
    if (node->has_extras)
        node->extras->closed_ns = store->now.boot_ns + OPENING_WINDOW;
    lifetime_begin(store, node);
}

void lifetime_begin_fill(struct store *store, struct node *node)
{
    const struct defaults defaults = defaults_in(store, node_parent(node));

    lifetime_assign(store, node, refilled(store, lifetime_of(node), defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);

    /* Whatever the rule, a fill pauses and renews its unit's TTL. */
    if (unit_covers(store, node_parent(node)) && node->source == FROM_DIRECTORY)
        lifetime_assign(store, node, paused_ttl(NEVER, FROM_DIRECTORY));
    unit_note_fill(store, node);
}

void lifetime_replace(struct store *store, struct node *node, const struct node *replaced)
{
    if (!node_has_value(node))
        return;
    const struct defaults defaults = defaults_in(store, node_parent(node));
    if (node->source == FROM_DIRECTORY)
        lifetime_assign(store, node, refilled(store, lifetime_of(replaced), defaults.ttl_ns));
    if (!node->owns_idle && replaced->owns_idle)
        lifetime_set_idle(store, node, lifetime_idle(replaced), true);
    if (!node->owns_pin && replaced->owns_pin) {
        node->owns_pin = true;
        node->pinned = replaced->pinned;
    }
    inherit_idle_and_pin(store, node, &defaults);
}

struct defaults lifetime_unit_defaults(struct store *store, const struct node *unit)
{
    struct defaults defaults = defaults_above(unit);

    defaults.ttl_ns = inherited_ttl(store, defaults.ttl_ns).ttl_ns;
    return defaults;
}

/* A key that has died stays dead, and ends the unit that it joins, which is not whole. */
static bool is_living_key(const struct store *store, const struct node *node)
{
    return node_has_value(node) && lifetime_due(node) > store->now.boot_ns;
}

void lifetime_join_unit(struct store *store, struct node *node)
{
    /* A file inherits through its oldest name, so a later link into a unit takes nothing away. */
    if (!is_living_key(store, node) || !unit_covers(store, node_parent(node)))
        return;
    if (!node->owns_idle)
        lifetime_set_idle(store, node, NEVER, false);
    if (node->source == FROM_DIRECTORY)
        lifetime_assign(store, node, paused_ttl(NEVER, FROM_DIRECTORY));
}

void lifetime_leave_unit(struct store *store, struct node *node, const struct defaults *left)
{
    if (!is_living_key(store, node))
        return;
    if (node->source == FROM_DIRECTORY && lifetime_fixed(store, node) == NEVER)
        lifetime_assign(store, node, paused_ttl(left->ttl_ns, FROM_DIRECTORY));
    if (node->owns_idle || lifetime_idle(node) != NEVER || left->idle_ns == NEVER)
        return;

    /* With no memory for an idle time, it gets that much of a TTL rather than live for ever. */
    if (node->has_extras || extras_attach(store, node))
        lifetime_set_idle(store, node, left->idle_ns, false);
    else if (node->source == FROM_DIRECTORY)
        lifetime_assign(store, node, paused_ttl(MIN(left->ttl_ns, left->idle_ns), FROM_DIRECTORY));
}
