/*
 * When a node dies, and the rules that decide it: its own settings, its directory's, fills and
 * renames. A fill pauses the TTL, so that a slow command's result is never born dead.
 */
#include "store/internal.h"

/* How long a file made by mknod waits for the open that writes it. */
#define CLAIM_WINDOW SECOND

static int64_t lapse_time(const struct node *node)
{
    return node->born_ns + CLAIM_WINDOW;
}

static bool is_filling(const struct node *node)
{
    return node->fills > 0 || node->unclaimed;
}

static int64_t deadline_if_resumed(const struct lifetime *lifetime, int64_t resume_ns)
{
    if (!lifetime->paused)
        return lifetime->deadline_ns;
    return MAX(lifetime->deadline_ns, time_after(resume_ns, lifetime->ttl_ns));
}

static struct lifetime resumed(struct lifetime lifetime, int64_t resume_ns)
{
    lifetime.deadline_ns = deadline_if_resumed(&lifetime, resume_ns);
    lifetime.paused = false;
    return lifetime;
}

static struct lifetime paused_ttl(int64_t ttl_ns, enum lifetime_source source)
{
    return (struct lifetime){.ttl_ns = ttl_ns, .source = (uint8_t)source, .paused = true};
}

/* When the node's handles and its fill would be over, if nobody kept them past `latest_ns`. */
static int64_t release_time(const struct node *node, int64_t latest_ns)
{
    return node->unclaimed ? MIN(latest_ns, lapse_time(node)) : latest_ns;
}

static int64_t idle_deadline(const struct node *node, int64_t latest_ns)
{
    const bool in_use = node->opens || node->unclaimed;
    return time_after(in_use ? release_time(node, latest_ns) : node->closed_ns, node->idle_ns);
}

int64_t lifetime_fixed(const struct store *store, const struct node *node)
{
    return deadline_if_resumed(&node->lifetime, release_time(node, store->now.boot_ns));
}

int64_t lifetime_own(const struct store *store, const struct node *node)
{
    return MIN(lifetime_fixed(store, node), idle_deadline(node, store->now.boot_ns));
}

int64_t lifetime_of_place(const struct store *store, const struct node *directory)
{
    int64_t deadline_ns = NEVER;

    if (!directory->links)
        return 0;
    for (; directory && store->dated_directories; directory = node_parent(directory))
        deadline_ns = MIN(deadline_ns, directory->links ? directory->lifetime.deadline_ns : 0);
    return deadline_ns;
}

int64_t store_deadline(const struct store *store, const struct node *node)
{
    int64_t deadline_ns = lifetime_own(store, node);

    for (const struct entry *name = node->names; name && store->dated_directories;
         name = name->next_name)
        deadline_ns = MIN(deadline_ns, lifetime_of_place(store, name->parent));
    return deadline_ns;
}

bool lifetime_spares_if_open(const struct node *node)
{
    /* An empty file that is open is somebody's lock, which a mere default must not break. */
    return node->lifetime.source == FROM_DIRECTORY && S_ISREG(node->mode) && node->value.size == 0;
}

int64_t lifetime_due(const struct node *node)
{
    if (!node->links) /* What is left below a directory that expired is due at once. */
        return S_ISDIR(node->mode) && node->directory->entries ? 0 : NEVER;
    if (node->staged || (node->opens && lifetime_spares_if_open(node)))
        return NEVER;
    return MIN(deadline_if_resumed(&node->lifetime, release_time(node, NEVER)),
               idle_deadline(node, NEVER));
}

void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns)
{
    const int64_t deadline_ns = store_deadline(store, node);

    if (deadline_ns < previous_ns && node->references && node->links && !node->staged)
        store->observer.deadline_advanced(store->observer.context, node, previous_ns, deadline_ns);
}

/* For each setting, the nearest directory that has it wins. A staging place supplies none. */
static struct defaults defaults_for(const struct node *node)
{
    struct defaults found = {0};

    for (const struct node *above = node_parent(node); above && !above->fixture;
         above = node_parent(above)) {
        const struct defaults *each = &above->directory->defaults;
        found.ttl_ns = found.ttl_ns ?: each->ttl_ns;
        found.idle_ns = found.idle_ns ?: each->idle_ns;
        found.pin = found.pin ?: each->pin;
    }
    return (struct defaults){found.ttl_ns ?: NEVER, found.idle_ns ?: NEVER, found.pin};
}

static struct lifetime inherited_ttl(struct store *store, int64_t ttl_ns)
{
    if (ttl_ns != NEVER && store->settings.jitter > 0)
        ttl_ns -= (int64_t)((double)ttl_ns * store->settings.jitter * erand48(store->random_state));
    return paused_ttl(ttl_ns, FROM_DIRECTORY);
}

/* Only a fill can keep a lifetime paused. */
static void assign(const struct store *store, struct node *node, struct lifetime lifetime)
{
    node->lifetime = is_filling(node) ? lifetime : resumed(lifetime, store->now.boot_ns);
}

static void inherit_idle_and_pin(const struct store *store, struct node *node,
                                 const struct defaults *defaults)
{
    if (!node->owns_idle) {
        node->idle_ns = defaults->idle_ns;
        node->closed_ns = store->now.boot_ns;
    }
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
    const struct defaults defaults = defaults_for(node);
    if (node->lifetime.source == FROM_DIRECTORY)
        assign(store, node, inherited_ttl(store, defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_begin(struct store *store, struct node *node)
{
    node->lifetime.source = FROM_DIRECTORY;
    node->owns_idle = node->owns_pin = false;
    lifetime_move(store, node);
}

void lifetime_begin_fill(struct store *store, struct node *node)
{
    const struct defaults defaults = defaults_for(node);

    assign(store, node, refilled(store, node->lifetime, defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_replace(struct store *store, struct node *node, const struct node *replaced)
{
    if (!node_has_value(node))
        return;
    const struct defaults defaults = defaults_for(node);
    if (node->lifetime.source == FROM_DIRECTORY)
        assign(store, node, refilled(store, replaced->lifetime, defaults.ttl_ns));
    if (!node->owns_idle && replaced->owns_idle)
        lifetime_set_idle(store, node, replaced->idle_ns, true);
    if (!node->owns_pin && replaced->owns_pin) {
        node->owns_pin = true;
        node->pinned = replaced->pinned;
    }
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_close(struct store *store, struct node *node)
{
    assign(store, node, node->lifetime);
    node->closed_ns = store->now.boot_ns;
}

void lifetime_lapse(struct store *store, struct node *node)
{
    if (!node->unclaimed || store->now.boot_ns < lapse_time(node))
        return;
    node->lifetime = resumed(node->lifetime, lapse_time(node));
    node->closed_ns = lapse_time(node);
    node->unclaimed = false;
}

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns)
{
    node->lifetime = resumed(paused_ttl(ttl_ns, FROM_OWN_TTL), store->now.boot_ns);
}

void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns)
{
    /*
     * A date that has passed waits for the fill to end. tar sets attributes between its mknod and
     * its open, which would otherwise make the key afresh, with no deadline at all.
     */
    const int64_t safe_after_ns = node->unclaimed ? lapse_time(node) : store->now.boot_ns;
    node->lifetime = (struct lifetime){
        .deadline_ns = deadline_ns,
        .source = FROM_OWN_DATE,
        .paused = is_filling(node) && !node->staged && deadline_ns <= safe_after_ns,
    };
}

void lifetime_set_idle(struct store *store, struct node *node, int64_t idle_ns, bool as_own)
{
    node->idle_ns = idle_ns;
    node->owns_idle = as_own;
    node->closed_ns = store->now.boot_ns;
}

void lifetime_clear(struct node *node)
{
    node->lifetime = (struct lifetime){.deadline_ns = NEVER, .ttl_ns = NEVER};
}
