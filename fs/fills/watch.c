#include "fs/fills/watch.h"

#include <utlist.h>

#include "fs/fills/aside.h"
#include "fs/fills/deadlock.h"
#include "fs/fills/inspector.h"

/* A fill that has been silent for this long no longer keeps the TTL from starting. */
#define LONGEST_SILENCE (30 * SECOND)

#define PERIOD (250 * MILLISECOND)

/* How many are looked at before requests get their turn. */
#define MOST_LOOKS 256

#define LAST_STAGE (WATCH_STAGES - 1)

/* The ages of a fill at its first looks. Those in the last stage all come round together. */
static const int64_t ages_ns[LAST_STAGE] = {2 * MILLISECOND, 20 * MILLISECOND, BRIEF_WAIT};

static void schedule(struct fs *fs, struct handle *fill, int stage)
{
    fill->stage = stage;
    fill->due_ns = stage < LAST_STAGE ? fill->opened_ns + ages_ns[stage]
                                      : (fs->now.boot_ns / PERIOD + 1) * PERIOD;
    DL_APPEND2(fs->fills.watched[stage], fill, prev_watched, next_watched);
}

void watch_begin(struct fs *fs, struct handle *fill)
{
    fill->file->written_ns = fs->now.boot_ns;
    schedule(fs, fill, 0);
}

static void unschedule(struct fs *fs, struct handle *fill)
{
    DL_DELETE2(fs->fills.watched[fill->stage], fill, prev_watched, next_watched);
}

void watch_end(struct fs *fs, struct handle *fill)
{
    /* If an abandoned fill is still open, the TTL is to count from this close all the same. */
    if (!fill->opener.has_ended)
        fill->file->written_ns = fs->now.boot_ns;
    unschedule(fs, fill);
}

struct handle *watch_lasting(const struct fs *fs)
{
    return fs->fills.watched[LAST_STAGE];
}

static bool has_living_opener(const struct open_file *file)
{
    const struct handle *fill = file->fills;

    while (fill && fill->opener.has_ended)
        fill = fill->next;
    return fill != NULL;
}

void watch_note_write(struct fs *fs, struct open_file *file)
{
    if (file->started_deadline_ns)
        store_pause_ttl(fs->store, file->node, file->started_deadline_ns);
    file->started_deadline_ns = 0;
    file->written_ns = fs->now.boot_ns;
}

/* An empty file is no value yet, or is somebody's lock, so its TTL waits however long it takes. */
static bool delays_ttl(const struct fs *fs, const struct open_file *file)
{
    return store_is_ttl_paused(fs->store, file->node) && node_size(file->node) > 0;
}

static void start_ttl_if_stalled(struct fs *fs, struct open_file *file)
{
    const bool is_silent = fs->now.boot_ns - file->written_ns >= LONGEST_SILENCE;

    if (delays_ttl(fs, file) && (is_silent || !has_living_opener(file)))
        file->started_deadline_ns =
            store_start_ttl(fs->store, file->node, file->written_ns, lease_longest_life());
}

static bool is_log(const struct fs *fs, const struct handle *fill)
{
    const struct opener *opener = &fill->opener;

    return fs->now.boot_ns >= handle_long_end(fs, fill) ||
           (opener->is_settled && !opener->redirects && !opener->has_ended);
}

static bool is_worth_inspecting(const struct fs *fs, const struct handle *fill)
{
    const struct opener *opener = &fill->opener;

    if (opener->has_ended)
        return false;
    return !opener->is_settled || delays_ttl(fs, fill->file) ||
           (opener->redirects &&
            (fs->now.boot_ns < handle_long_end(fs, fill) || node_size(fill->file->node) == 0));
}

/*
 * This acts on what the last look found. By now the RELEASE of an opener that ended in the usual
 * way has been served, so only a fill that has really been abandoned is taken for one.
 */
static void look_at(struct fs *fs, struct handle *fill)
{
    if (fill->aside && !fill->closed_ns && is_log(fs, fill))
        aside_surface(fs, fill);
    start_ttl_if_stalled(fs, fill->file);
    if (fill->stage == LAST_STAGE && fs->now.boot_ns < handle_long_end(fs, fill))
        deadlock_check(fs, fill);
    if (is_worth_inspecting(fs, fill))
        inspector_look(fs, fill);
}

int64_t fills_watch_due(struct fs *fs)
{
    struct handle **const watched = fs->fills.watched;
    int64_t next_ns = NEVER;
    int looks = 0;

    for (int stage = 0; stage < WATCH_STAGES; stage++) {
        while (watched[stage] && watched[stage]->due_ns <= fs->now.boot_ns &&
               looks++ < MOST_LOOKS) {
            struct handle *fill = watched[stage];

            unschedule(fs, fill);
            schedule(fs, fill, MIN(stage + 1, LAST_STAGE));
            look_at(fs, fill);
        }
        if (watched[stage])
            next_ns = MIN(next_ns, watched[stage]->due_ns);
    }
    return next_ns;
}
