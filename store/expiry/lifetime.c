/* Setting, pausing and restarting one node's lifetime. */
#include "store/expiry/lifetime.h"

#include <assert.h>

#include "common/util.h"
#include "store/expiry/expiry.h"
#include "store/state.h"

static void set_lifetime(struct node *node, struct lifetime lifetime)
{
    node->deadline_ns = lifetime.deadline_ns;
    node->ttl_ns = lifetime.ttl_ns;
    node->source = lifetime.source & 3U;
    node->paused = lifetime.paused;
}

static struct lifetime resumed(struct lifetime lifetime, int64_t resume_ns)
{
    lifetime.deadline_ns = deadline_if_resumed(lifetime, resume_ns);
    lifetime.paused = false;
    return lifetime;
}

void lifetime_assign(const struct store *store, struct node *node, struct lifetime lifetime)
{
    set_lifetime(node, node_is_filling(node) ? lifetime : resumed(lifetime, store->now.boot_ns));
}

void lifetime_restart_idle(const struct store *store, struct node *node)
{
    if (node->has_extras && !node->unopened)
        node->extras->closed_ns = store->now.boot_ns;
}

void lifetime_close(struct store *store, struct node *node)
{
    lifetime_assign(store, node, lifetime_of(node));
    lifetime_restart_idle(store, node);
}

static void finish_change(struct store *store, struct node *node)
{
    note_change(store, node, CHANGE_METADATA);
    node_reindex_or_free(store, node); /* It is open, and so is not freed. */
}

bool store_is_ttl_paused(const struct store *store, const struct node *node)
{
    const struct node *unit = unit_of(store, node);

    return node->paused && node_is_key(node) &&
           (node->ttl_ns != NEVER || (unit && unit_ttl_left(store, unit) != NEVER));
}

int64_t store_start_ttl(struct store *store, struct node *node, int64_t start_ns, int64_t notice_ns)
{
    const int64_t earliest_ns = store->now.boot_ns - MAX(node->ttl_ns - notice_ns, 0);

    set_lifetime(node, resumed(lifetime_of(node), MAX(start_ns, earliest_ns)));
    finish_change(store, node);
    return node->deadline_ns;
}

void store_pause_ttl(struct store *store, struct node *node, int64_t deadline_ns)
{
    if (!node->fills || node->deadline_ns != deadline_ns || store_is_dead(store, node))
        return;
    node->paused = true;
    finish_change(store, node);
}

void lifetime_lapse(struct store *store, struct node *node)
{
    if (!node->unopened || store->now.boot_ns < lapse_time(node))
        return;
    set_lifetime(node, resumed(lifetime_of(node), lapse_time(node)));
    node->unopened = false;
    note_change(store, node, CHANGE_METADATA);
}

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns)
{
    set_lifetime(node, resumed(paused_ttl(ttl_ns, FROM_OWN_TTL), store->now.boot_ns));
}

void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns)
{
    /*
     * A date that has passed takes effect only when the fill ends. tar sets attributes between its
     * mknod and its open. If the key died in between, the open would make it anew, with no deadline
     * at all.
     */
    const int64_t safe_after_ns = node->unopened ? lapse_time(node) : store->now.boot_ns;
    const bool waits = node_is_filling(node) && !node->staged && deadline_ns <= safe_after_ns;
    set_lifetime(node, (struct lifetime){deadline_ns, 0, FROM_OWN_DATE, waits});
}

void lifetime_set_idle(struct store *store, struct node *node, int64_t idle_ns, bool as_own)
{
    assert(node->has_extras || idle_ns == NEVER);
    if (node->has_extras)
        node->extras->idle_ns = idle_ns;
    node->owns_idle = as_own;
    lifetime_restart_idle(store, node);
}

void lifetime_clear(struct node *node)
{
    set_lifetime(node, (struct lifetime){.deadline_ns = NEVER, .ttl_ns = NEVER});
}
