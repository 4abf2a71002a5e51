/*
 * When a node dies, and the rules that decide it: its own settings, its directory's, fills and
 * renames. A fill pauses the TTL, so that a slow command's result is never born dead.
 */
#include "store/internal.h"

/* How long a file made by mknod waits for the open that writes it. */
#define CLAIM_WINDOW SECOND

/* A node's TTL or date. */
struct lifetime {
    int64_t deadline_ns;
    int64_t ttl_ns;
    enum lifetime_source source;
    bool paused;
};

static struct lifetime lifetime_of(const struct node *node)
{
    return (struct lifetime){node->deadline_ns, node->ttl_ns, node->source, node->paused};
}

static void set_lifetime(struct node *node, struct lifetime lifetime)
{
    node->deadline_ns = lifetime.deadline_ns;
    node->ttl_ns = lifetime.ttl_ns;
    node->source = lifetime.source & 3U;
    node->paused = lifetime.paused;
}

/* A file without extras is opened at once. */
static int64_t lapse_time(const struct node *node)
{
    return node->has_extras ? node->extras->closed_ns : NEVER;
}

static bool is_filling(const struct node *node)
{
    return node->fills > 0 || node->unclaimed;
}

static int64_t deadline_if_resumed(struct lifetime lifetime, int64_t resume_ns)
{
    if (!lifetime.paused)
        return lifetime.deadline_ns;
    return MAX(lifetime.deadline_ns, time_after(resume_ns, lifetime.ttl_ns));
}

static struct lifetime resumed(struct lifetime lifetime, int64_t resume_ns)
{
    lifetime.deadline_ns = deadline_if_resumed(lifetime, resume_ns);
    lifetime.paused = false;
    return lifetime;
}

static struct lifetime paused_ttl(int64_t ttl_ns, enum lifetime_source source)
{
    return (struct lifetime){.ttl_ns = ttl_ns, .source = source, .paused = true};
}

/* When the node's handles and its fill would be over, if nobody kept them past `latest_ns`. */
static int64_t release_time(const struct node *node, int64_t latest_ns)
{
    return node->unclaimed ? MIN(latest_ns, lapse_time(node)) : latest_ns;
}

int64_t lifetime_idle(const struct node *node)
{
    return node->has_extras ? node->extras->idle_ns : NEVER;
}

static int64_t idle_deadline(const struct node *node, int64_t latest_ns)
{
    if (lifetime_idle(node) == NEVER)
        return NEVER;
    if (node->opens)
        return time_after(latest_ns, node->extras->idle_ns);
    return time_after(node->unclaimed ? release_time(node, latest_ns) : node->extras->closed_ns,
                      node->extras->idle_ns);
}

void lifetime_restart_idle(const struct store *store, struct node *node)
{
    if (node->has_extras && !node->unclaimed)
        node->extras->closed_ns = store->now.boot_ns;
}

int64_t lifetime_fixed(const struct store *store, const struct node *node)
{
    return deadline_if_resumed(lifetime_of(node), release_time(node, store->now.boot_ns));
}

int64_t lifetime_own(const struct store *store, const struct node *node)
{
    return MIN(lifetime_fixed(store, node), idle_deadline(node, store->now.boot_ns));
}

int64_t lifetime_of_place(const struct store *store, const struct node *directory)
{
    int64_t deadline_ns = NEVER;

    if (directory && !node_links(directory))
        return 0;
    for (; directory && store->dated_directories; directory = node_parent(directory))
        deadline_ns = MIN(deadline_ns, node_links(directory) ? directory->deadline_ns : 0);
    return deadline_ns;
}

static int64_t soonest_end_of_names(const struct store *store, const struct node *node)
{
    const struct node *last_parent = NULL;
    int64_t end_ns = NEVER;

    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct node *parent = node_name(node, i)->parent;

        if (parent != last_parent)
            end_ns = MIN(end_ns, lifetime_of_place(store, parent));
        last_parent = parent;
    }
    return end_ns;
}

int64_t lifetime_of_names(const struct store *store, const struct node *node)
{
    if (!store->dated_directories)
        return NEVER;
    if (node_links(node) <= 1)
        return soonest_end_of_names(store, node);

    /* The answer is kept, or listing a file's N links would look at all N for each of them. */
    struct extras *extras = node->extras;
    if (extras->names_epoch != store->dates_epoch || extras->names_end_ns <= store->now.boot_ns) {
        extras->names_end_ns = soonest_end_of_names(store, node);
        extras->names_epoch = store->dates_epoch;
    }
    return extras->names_end_ns;
}

int64_t store_deadline(const struct store *store, const struct node *node)
{
    return MIN(lifetime_own(store, node), lifetime_of_names(store, node));
}

bool lifetime_spares_if_open(const struct node *node)
{
    /* An empty file that is open is somebody's lock, which a mere default must not break. */
    return node->source == FROM_DIRECTORY && S_ISREG(node->mode) && node->value.size == 0;
}

int64_t lifetime_due(const struct node *node)
{
    if (!node_links(node)) /* What is left below a directory that expired is due at once. */
        return S_ISDIR(node->mode) && node->directory->entries ? 0 : NEVER;
    if (node->staged || (node->opens && lifetime_spares_if_open(node)))
        return NEVER;
    return MIN(deadline_if_resumed(lifetime_of(node), release_time(node, NEVER)),
               idle_deadline(node, NEVER));
}

void lifetime_announce(struct store *store, const struct node *node, int64_t previous_ns)
{
    const int64_t deadline_ns = store_deadline(store, node);

    if (deadline_ns < previous_ns && node->references && node_links(node) && !node->staged)
        store->observer.deadline_advanced(store->observer.context, node, previous_ns, deadline_ns);
}

/* For each setting, the nearest directory that has it wins. A staging place supplies none. */
static struct defaults defaults_in(const struct node *directory)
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

bool lifetime_gives_idle(const struct node *directory)
{
    return defaults_in(directory).idle_ns != NEVER;
}

int lifetime_prepare(struct store *store, struct node *node, const struct node *directory,
                     const struct node *replaced)
{
    if (node->has_extras || !node_has_value(node) ||
        !(lifetime_gives_idle(directory) || (replaced && lifetime_idle(replaced) != NEVER)))
        return 0;
    return extras_ensure(store, node, 0, true);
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
    set_lifetime(node, is_filling(node) ? lifetime : resumed(lifetime, store->now.boot_ns));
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
    const struct defaults defaults = defaults_in(node_parent(node));
    if (node->source == FROM_DIRECTORY)
        assign(store, node, inherited_ttl(store, defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_begin(struct store *store, struct node *node)
{
    node->source = FROM_DIRECTORY;
    node->owns_idle = node->owns_pin = false;
    lifetime_move(store, node);
}

void lifetime_begin_unclaimed(struct store *store, struct node *node)
{
    node->unclaimed = true;
    if (node->has_extras)
        node->extras->closed_ns = store->now.boot_ns + CLAIM_WINDOW;
    lifetime_begin(store, node);
}

void lifetime_begin_fill(struct store *store, struct node *node)
{
    const struct defaults defaults = defaults_in(node_parent(node));

    assign(store, node, refilled(store, lifetime_of(node), defaults.ttl_ns));
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_replace(struct store *store, struct node *node, const struct node *replaced)
{
    if (!node_has_value(node))
        return;
    const struct defaults defaults = defaults_in(node_parent(node));
    if (node->source == FROM_DIRECTORY)
        assign(store, node, refilled(store, lifetime_of(replaced), defaults.ttl_ns));
    if (!node->owns_idle && replaced->owns_idle)
        lifetime_set_idle(store, node, lifetime_idle(replaced), true);
    if (!node->owns_pin && replaced->owns_pin) {
        node->owns_pin = true;
        node->pinned = replaced->pinned;
    }
    inherit_idle_and_pin(store, node, &defaults);
}

void lifetime_close(struct store *store, struct node *node)
{
    assign(store, node, lifetime_of(node));
    lifetime_restart_idle(store, node);
}

void lifetime_lapse(struct store *store, struct node *node)
{
    if (!node->unclaimed || store->now.boot_ns < lapse_time(node))
        return;
    set_lifetime(node, resumed(lifetime_of(node), lapse_time(node)));
    node->unclaimed = false;
    note_change(store, node, CHANGE_METADATA);
}

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns)
{
    set_lifetime(node, resumed(paused_ttl(ttl_ns, FROM_OWN_TTL), store->now.boot_ns));
}

void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns)
{
    /*
     * A date that has passed waits for the fill to end. tar sets attributes between its mknod and
     * its open, which would otherwise make the key afresh, with no deadline at all.
     */
    const int64_t safe_after_ns = node->unclaimed ? lapse_time(node) : store->now.boot_ns;
    const bool waits = is_filling(node) && !node->staged && deadline_ns <= safe_after_ns;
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
