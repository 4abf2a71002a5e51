#include "fs/share/drafts.h"

#include <utlist.h>

#include "common/allocator.h"
#include "fs/share/state.h"

/* As long as the store lets a file that mknod has made wait for its open. */
#define OPENING_WINDOW SECOND

static struct draft **bucket_of(const struct fs *fs, uint64_t id)
{
    return &fs->share->drafts.buckets[id % DRAFT_BUCKETS];
}

struct draft *draft_new(struct fs *fs, const char *path)
{
    struct draft *draft = calloc(1, sizeof *draft);

    if (!draft || (path && !(draft->path = strdup(path)))) {
        free(draft);
        return NULL;
    }
    draft->began_ns = fs->now.boot_ns;
    draft->is_dirty = true;
    return draft;
}

static bool is_being_filled(const struct fs *fs, const struct node *node)
{
    const struct fill_census fills = fills_census(fs, node);
    return fills.in_place + fills.aside > 0;
}

static void attach(struct fs *fs, struct draft *draft, const struct node *node)
{
    struct drafts *drafts = &fs->share->drafts;

    draft->node_id = node_id(node);
    LL_PREPEND2(*bucket_of(fs, draft->node_id), draft, next_in_bucket);
    DL_APPEND(drafts->all, draft);
    if (!is_being_filled(fs, node) && !drafts->next_lapse_ns)
        drafts->next_lapse_ns = fs->now.boot_ns + OPENING_WINDOW;
    if (draft->path) {
        fetches_spoil(fs, draft->path);
        catalogs_note(fs, draft->path);
    }
}

void draft_free(struct fs *fs, struct draft *draft)
{
    if (draft->node_id) {
        LL_DELETE2(*bucket_of(fs, draft->node_id), draft, next_in_bucket);
        DL_DELETE(fs->share->drafts.all, draft);
    }
    claim_end(fs, draft->claim);
    free_wiped(draft->path);
    free_wiped(draft->line);
    free(draft);
}

struct draft *draft_find(const struct fs *fs, const struct node *node)
{
    struct draft *draft;

    LL_SEARCH_SCALAR2(*bucket_of(fs, node_id(node)), draft, node_id, node_id(node), next_in_bucket);
    return draft;
}

void draft_begin_fill(struct fs *fs, struct draft *draft, const struct node *node, bool truncates)
{
    struct draft *existing = draft_find(fs, node);

    if (existing) {
        draft_free(fs, draft);
        draft = existing;
    } else {
        attach(fs, draft, node);
    }
    draft->is_dirty = true;
    draft->replaces |= truncates;
    if (fills_census(fs, node).aside == 0)
        draft->error = 0;
    copy_mark_solid(fs, node);
}

struct draft *draft_of_staged(struct fs *fs, const struct node *node)
{
    struct draft *draft = draft_find(fs, node);

    if (!draft && (draft = draft_new(fs, NULL)))
        attach(fs, draft, node);
    return draft;
}

void draft_move(struct fs *fs, struct draft *draft, const char *path)
{
    claim_end(fs, draft->claim);
    draft->claim = NULL;
    free_wiped(draft->path);
    draft->path = path ? strdup(path) : NULL;
    draft->replaces = true;
    if (path && !draft->path)
        draft->error = -ENOMEM;
}

/*
 * A draft that has died is not published. But if that was by a deadline that its writer gave it,
 * the key is to go, and with it the value that the draft was replacing.
 */
static void conclude(struct fs *fs, struct draft *draft, struct node *node)
{
    const bool is_dead = store_is_dead(fs->store, node);

    if (draft->error || (!is_dead && node_parent(node)) ||
        (is_dead && draft->has_own_deadline && store_deadline(fs->store, node) <= fs->now.boot_ns))
        (void)publish_draft(fs, draft, node);
    else
        news_of_path(fs, draft->path);
}

void draft_settle(struct fs *fs, struct draft *draft, struct node *node)
{
    const struct fill_census fills = fills_census(fs, node);

    if (fills.in_place > 0)
        return;
    /* The last of several overlapping fills to close is published in any case. */
    const bool is_worth_it = fills.aside == 0 || (!draft->error && publish_is_instant(node));
    if (draft->path && draft->is_dirty && is_worth_it)
        conclude(fs, draft, node);
    if (fills.aside == 0)
        draft_free(fs, draft);
}

/*
 * The deadline that a draft has kept from the old value may have been put off. If the draft died of
 * it, the write would be lost, so the server is left to apply the key's present one.
 */
static void forget_kept_deadline(struct fs *fs, struct node *node)
{
    const struct draft *draft = node ? draft_find(fs, node) : NULL;

    if (draft && draft->path && draft->is_dirty && !draft->has_own_deadline &&
        !store_is_ttl_paused(fs->store, node))
        copy_set_deadline(fs, node, NEVER);
}

void drafts_note_news(struct fs *fs, const char *path)
{
    const struct draft *draft = fs->share->drafts.all;

    if (draft && path)
        forget_kept_deadline(fs, copy_find(fs, path));
    for (; draft && !path; draft = draft->next)
        forget_kept_deadline(fs, store_find(fs->store, draft->node_id));
}

bool drafts_any_within(const struct fs *fs, const char *directory)
{
    const struct draft *draft = fs->share->drafts.all;

    while (draft && !(draft->path && path_is_within(draft->path, directory)))
        draft = draft->next;
    return draft != NULL;
}

void drafts_note_all(struct fs *fs)
{
    for (const struct draft *draft = fs->share->drafts.all; draft; draft = draft->next) {
        if (draft->path)
            catalogs_note(fs, draft->path);
    }
}

static void settle_unopened(struct fs *fs, struct draft *draft)
{
    struct node *node = store_find(fs->store, draft->node_id);

    if (!node) {
        draft_free(fs, draft);
        return;
    }
    store_hold(fs->store, node);
    draft_settle(fs, draft, node);
    store_unhold(fs->store, node);
}

int64_t drafts_lapse_due(struct fs *fs)
{
    struct drafts *drafts = &fs->share->drafts;
    struct draft *draft;
    struct draft *next;

    if (drafts->next_lapse_ns && fs->now.boot_ns >= drafts->next_lapse_ns) {
        drafts->next_lapse_ns = 0;
        DL_FOREACH_SAFE (drafts->all, draft, next) {
            const struct node *node = store_find(fs->store, draft->node_id);

            if (node && is_being_filled(fs, node))
                continue;
            if (fs->now.boot_ns >= draft->began_ns + OPENING_WINDOW)
                settle_unopened(fs, draft);
            else if (!drafts->next_lapse_ns)
                drafts->next_lapse_ns = draft->began_ns + OPENING_WINDOW;
        }
    }
    return drafts->next_lapse_ns ? drafts->next_lapse_ns : NEVER;
}

void drafts_end(struct fs *fs, bool were_files_closed)
{
    struct draft *draft;
    struct draft *next;

    DL_FOREACH_SAFE (fs->share->drafts.all, draft, next) {
        if (were_files_closed)
            settle_unopened(fs, draft);
        else
            draft_free(fs, draft);
    }
}
