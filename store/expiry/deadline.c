/* Working out when a node dies, from its TTL or date, its idle time and the dates above it. */
#include "common/util.h"
#include "store/expiry/expiry.h"
#include "store/expiry/index.h"
#include "store/expiry/lifetime.h"
#include "store/state.h"
#include "store/value/value.h"

/* When the node stops being in use, if that is at `latest_ns` or when an unopened fill lapses. */
static int64_t release_time(const struct node *node, int64_t latest_ns)
{
    return node->unopened ? MIN(latest_ns, lapse_time(node)) : latest_ns;
}

int64_t lifetime_idle(const struct node *node)
{
    return node->has_extras ? node->extras->idle_ns : NEVER;
}

/* When the idle time runs out, or a unit ends, if any handles are closed at `latest_ns`. */
static int64_t sliding_deadline(const struct node *node, int64_t latest_ns)
{
    if (node_is_unit(node))
        return unit_deadline(node, latest_ns);
    if (lifetime_idle(node) == NEVER)
        return NEVER;
    if (node->opens)
        return time_after(latest_ns, node->extras->idle_ns);
    return time_after(node->unopened ? release_time(node, latest_ns) : node->extras->closed_ns,
                      node->extras->idle_ns);
}

int64_t lifetime_fixed(const struct store *store, const struct node *node)
{
    return deadline_if_resumed(lifetime_of(node), release_time(node, store->now.boot_ns));
}

int64_t lifetime_own(const struct store *store, const struct node *node)
{
    return MIN(lifetime_fixed(store, node), sliding_deadline(node, store->now.boot_ns));
}

/* The same as lifetime_own, but quick enough for every level of every path. */
static int64_t end_of_directory(const struct store *store, const struct node *directory)
{
    if (!node_links(directory))
        return 0;
    return directory->counts_as_timed || directory->holds ? lifetime_own(store, directory) : NEVER;
}

int64_t lifetime_directory_deadline(const struct store *store, const struct node *directory)
{
    int64_t deadline_ns = NEVER;

    if (directory && !node_links(directory))
        return 0;
    for (; directory && store->expiry.dated_directories; directory = node_parent(directory))
        deadline_ns = MIN(deadline_ns, end_of_directory(store, directory));
    return deadline_ns;
}

static int64_t soonest_end_of_names(const struct store *store, const struct node *node)
{
    const struct node *last_parent = NULL;
    int64_t end_ns = NEVER;

    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct node *parent = node_name(node, i)->parent;

        if (parent != last_parent)
            end_ns = MIN(end_ns, lifetime_directory_deadline(store, parent));
        last_parent = parent;
    }
    return end_ns;
}

int64_t lifetime_names_deadline(const struct store *store, const struct node *node)
{
    if (!store->expiry.dated_directories)
        return NEVER;
    if (node_links(node) <= 1)
        return soonest_end_of_names(store, node);

    /*
     * The answer is cached. Otherwise, listing a file's N links would look at all N for each one.
     */
    struct extras *extras = node->extras;
    if (extras->names_epoch != store->expiry.dates_epoch ||
        extras->names_end_ns <= store->now.boot_ns) {
        extras->names_end_ns = soonest_end_of_names(store, node);
        extras->names_epoch = store->expiry.dates_epoch;
    }
    return extras->names_end_ns;
}

void lifetime_note_name(const struct store *store, struct node *node, const struct node *parent)
{
    if (node->has_extras && node->extras->names_epoch == store->expiry.dates_epoch)
        node->extras->names_end_ns =
            MIN(node->extras->names_end_ns, lifetime_directory_deadline(store, parent));
}

int64_t store_deadline(const struct store *store, const struct node *node)
{
    return MIN(lifetime_own(store, node), lifetime_names_deadline(store, node));
}

bool lifetime_spares_if_open(const struct node *node)
{
    /*
     * An empty file that is open may be somebody's lock. A TTL that it only inherited must not take
     * its name, and so break the lock.
     */
    return node->source == FROM_DIRECTORY && S_ISREG(node->mode) && value_size(&node->value) == 0;
}

int64_t lifetime_due(const struct node *node)
{
    if (!node_links(node) && S_ISDIR(node->mode) && node->directory->dentries)
        return node->died ? EVICTED_REMAINS_DUE : EXPIRED_REMAINS_DUE;
    if (!node_links(node))
        return NEVER;
    if (node->staged || (node->opens && lifetime_spares_if_open(node)))
        return NEVER;
    return MIN(deadline_if_resumed(lifetime_of(node), release_time(node, NEVER)),
               sliding_deadline(node, NEVER));
}

void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns)
{
    const int64_t deadline_ns = store_deadline(store, node);

    if (deadline_ns >= previous_ns || !node_links(node) || node->staged)
        return;
    if (node->references)
        store->observer.deadline_advanced(store->observer.context, node, previous_ns, deadline_ns);

    /* A member takes its unit with it. */
    const struct node *unit = node_is_unit(node) ? NULL : unit_of(store, node);
    if (unit && unit->references && node_links(unit))
        store->observer.deadline_advanced(store->observer.context, unit, previous_ns, deadline_ns);
}
