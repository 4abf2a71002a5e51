/*
 * The rules that give a key its deadline: its own TTL or date, its directory's TTL, fills and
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

/* What the nearest directory with a TTL supplies. */
static struct lifetime inherited(const struct node *node)
{
    const struct node *above = node_parent(node);
    while (above && above->directory->ttl_ns == 0)
        above = node_parent(above);
    return paused_ttl(above ? above->directory->ttl_ns : NEVER, FROM_DIRECTORY);
}

/* What a fill makes of the lifetime of a key that exists. */
static struct lifetime refilled(const struct store *store, const struct node *node,
                                struct lifetime old)
{
    if (store->settings.overwrite == OVERWRITE_KEEP)
        return old;
    const bool keeps_own = store->settings.overwrite == OVERWRITE_RENEW;
    if (keeps_own && old.source == FROM_OWN_TTL)
        return paused_ttl(old.ttl_ns, FROM_OWN_TTL);

    const struct lifetime supplied = inherited(node);
    return keeps_own && old.source == FROM_OWN_DATE && supplied.ttl_ns == NEVER ? old : supplied;
}

/* Every change of lifetime ends here. Only a fill can keep one paused. */
static void assign(struct store *store, struct node *node, struct lifetime lifetime)
{
    const int64_t previous_ns = store_deadline(store, node);

    node->lifetime = is_filling(node) ? lifetime : resumed(lifetime, store->now.boot_ns);
    evict_note(store, node, KEY_RETIMED);

    const int64_t deadline_ns = store_deadline(store, node);
    if (deadline_ns < previous_ns && node->references && node->links)
        store->observer.deadline_advanced(store->observer.context, node, previous_ns, deadline_ns);
}

int64_t store_deadline(const struct store *store, const struct node *node)
{
    const int64_t now_ns = store->now.boot_ns;
    return deadline_if_resumed(&node->lifetime,
                               node->unclaimed ? MIN(now_ns, lapse_time(node)) : now_ns);
}

int64_t lifetime_due(const struct node *node)
{
    /* An empty file that is open is somebody's lock, which a mere default must not break. */
    if (node->lifetime.source == FROM_DIRECTORY && node->opens && S_ISREG(node->mode) &&
        node->value.size == 0)
        return NEVER;
    return deadline_if_resumed(&node->lifetime, node->unclaimed ? lapse_time(node) : NEVER);
}

void lifetime_begin(struct store *store, struct node *node)
{
    assign(store, node, inherited(node));
}

void lifetime_begin_fill(struct store *store, struct node *node)
{
    assign(store, node, refilled(store, node, node->lifetime));
}

void lifetime_end_fill(struct store *store, struct node *node)
{
    assign(store, node, node->lifetime);
}

void lifetime_lapse(struct store *store, struct node *node)
{
    if (!node->unclaimed || store->now.boot_ns < lapse_time(node))
        return;
    node->lifetime = resumed(node->lifetime, lapse_time(node));
    node->unclaimed = false;
}

static bool follows_its_place(const struct node *node)
{
    return node_has_value(node) && node->lifetime.source == FROM_DIRECTORY;
}

void lifetime_replace(struct store *store, struct node *node, const struct node *replaced)
{
    if (follows_its_place(node))
        assign(store, node, refilled(store, node, replaced->lifetime));
}

void lifetime_move(struct store *store, struct node *node)
{
    if (follows_its_place(node))
        assign(store, node, inherited(node));
}

void lifetime_set_ttl(struct store *store, struct node *node, int64_t ttl_ns)
{
    assign(store, node, resumed(paused_ttl(ttl_ns, FROM_OWN_TTL), store->now.boot_ns));
}

void lifetime_set_date(struct store *store, struct node *node, int64_t deadline_ns)
{
    /*
     * A date that has passed waits for the fill to end. tar sets attributes between its mknod and
     * its open, which would otherwise make the key afresh, with no deadline at all.
     */
    const int64_t safe_after_ns = node->unclaimed ? lapse_time(node) : store->now.boot_ns;
    assign(store, node,
           (struct lifetime){
               .deadline_ns = deadline_ns,
               .source = FROM_OWN_DATE,
               .paused = is_filling(node) && deadline_ns <= safe_after_ns,
           });
}

void lifetime_clear(struct store *store, struct node *node)
{
    assign(store, node, (struct lifetime){.deadline_ns = NEVER, .ttl_ns = NEVER});
}
