#include "cli/home/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/home/fallback.h"
#include "cli/home/listing.h"
#include "common/clock.h"
#include "common/descriptors.h"
#include "common/util.h"

/* After a sweep, dead entries are left for this long times the number of entries. */
#define REST_FOR_EACH_ENTRY (2 * MILLISECOND)

/* A home is swept this often even if nothing should have died, in case its usage is wrong. */
#define LONGEST_REST HOUR

/* Eviction frees this part of the size, so that many entries can be stored before the next. */
#define HEADROOM_DIVISOR 10

/* A caller waits for a sweep of no more entries than this. */
#define MOST_IN_FOREGROUND 500

#define NO_LIMIT UINT64_MAX

struct survivor {
    int64_t last_use_ns;
    uint64_t bytes;
    char name[ENTRY_NAME_SIZE];
};

struct sweep {
    int64_t start_ns;
    struct usage before;
    struct usage found;
    struct survivor *survivors; /* as many as `found` has entries */
    size_t capacity;
};

static int remove_if_abandoned(int directory, const char *name, void *context)
{
    const int file = openat(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    (void)context;
    if (file < 0)
        return 0;
    /* If it has no link, a lock's name may be another file's by now. */
    if (staging_claim(file, false) == 0 && fstat(file, &status) == 0 && status.st_nlink > 0)
        (void)unlinkat(directory, name, 0);
    close(file);
    return 0;
}

void sweep_staging(const struct home *home)
{
    (void)listing_visit(home->directory, STAGING_NAME, "", remove_if_abandoned, NULL);
}

static int add_survivor(struct sweep *sweep, const char *name, const struct entry *entry)
{
    struct usage *found = &sweep->found;

    if (found->entries == sweep->capacity) {
        const size_t capacity = 2 * sweep->capacity + MOST_IN_FOREGROUND;
        struct survivor *survivors = reallocarray(sweep->survivors, capacity, sizeof *survivors);
        if (!survivors)
            return -ENOMEM;
        sweep->survivors = survivors;
        sweep->capacity = capacity;
    }
    struct survivor *survivor = &sweep->survivors[found->entries++];
    *survivor =
        (struct survivor){.last_use_ns = entry->mtime_ns, .bytes = usage_of_size(entry->size)};
    snprintf(survivor->name, sizeof survivor->name, "%s", name);
    found->bytes += survivor->bytes;
    return 0;
}

static int keep_or_remove(int directory, const char *name, void *context)
{
    static struct entry entry;
    struct sweep *sweep = context;

    if (!name_is_entry(name))
        return 0;
    const int64_t left_ns = entry_peek(&entry, directory, name) ? entry_time_left(&entry) : 0;
    if (left_ns <= 0) {
        (void)unlinkat(directory, name, 0);
        return 0;
    }
    sweep->found.first_deadline_ns =
        MIN(sweep->found.first_deadline_ns, time_after(clock_wall_ns(), left_ns));
    return add_survivor(sweep, name, &entry);
}

static int by_latest_use(const void *left, const void *right)
{
    const struct survivor *a = left;
    const struct survivor *b = right;

    return (a->last_use_ns < b->last_use_ns) - (a->last_use_ns > b->last_use_ns);
}

/* The latest entry stays even if it is larger than what is aimed for, since it fits the size. */
static void evict(struct sweep *sweep, int directory, uint64_t size_bytes)
{
    const uint64_t aim_bytes = size_bytes - size_bytes / HEADROOM_DIVISOR;
    struct usage *found = &sweep->found;

    if (!sweep->survivors || found->bytes <= aim_bytes)
        return;
    qsort(sweep->survivors, (size_t)found->entries, sizeof *sweep->survivors, by_latest_use);
    while (found->entries > 1 && found->bytes > aim_bytes) {
        const struct survivor *victim = &sweep->survivors[--found->entries];

        (void)unlinkat(directory, victim->name, 0);
        found->bytes -= victim->bytes;
    }
}

/* From here on, the first deadline is that of the entries that are stored during the sweep. */
static void note_start(struct usage *usage, const void *context)
{
    const struct sweep *sweep = context;

    usage->first_deadline_ns = NEVER;
    usage->last_sweep_ns = sweep->start_ns;
}

/* What was stored during the sweep is added to what that found. */
static void note_end(struct usage *usage, const void *context)
{
    const struct sweep *sweep = context;

    usage->bytes = sweep->found.bytes + usage->bytes - MIN(usage->bytes, sweep->before.bytes);
    usage->entries =
        sweep->found.entries + usage->entries - MIN(usage->entries, sweep->before.entries);
    usage->first_deadline_ns = MIN(usage->first_deadline_ns, sweep->found.first_deadline_ns);
}

/* It goes on if there is no room to write the usage, since it may free some. */
static void sweep_once(int directory, uint64_t size_bytes)
{
    struct sweep sweep = {.start_ns = clock_wall_ns(), .found.first_deadline_ns = NEVER};

    if (usage_change(directory, note_start, &sweep, &sweep.before) == -EROFS)
        return;
    if (listing_visit(directory, ".", "", keep_or_remove, &sweep) == 0) {
        evict(&sweep, directory, size_bytes);
        (void)usage_change(directory, note_end, &sweep, &(struct usage){0});
    }
    free(sweep.survivors);
}

static bool is_due(const struct usage *usage)
{
    const int64_t now_ns = clock_wall_ns();

    /* The first is true if the clock has been set back. */
    if (now_ns < usage->last_sweep_ns || now_ns - LONGEST_REST > usage->last_sweep_ns)
        return true;
    return now_ns >= usage->first_deadline_ns &&
           (uint64_t)((now_ns - usage->last_sweep_ns) / REST_FOR_EACH_ENTRY) >= usage->entries;
}

/* Opens a home anew and locks it, so that it has one sweep at a time. Returns -1 if it has one. */
static int claim(const struct home *home)
{
    const int directory = openat(home->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return directory;
    close(directory);
    return -1;
}

/* Closes all that a child has inherited but `directory`. Returns its new descriptor, or -1. */
static int detach_with(int directory)
{
    const int kept = STDERR_FILENO + 1;

    if (dup2(directory, kept) < 0)
        return -1;
    closefrom(kept + 1);
    return descriptors_detach(STDIN_FILENO) == 0 && chdir("/") == 0 ? kept : -1;
}

static void start(const struct home *home, const struct usage *usage, uint64_t size_bytes)
{
    const int directory = claim(home);
    if (directory < 0)
        return;

    if (usage->entries <= MOST_IN_FOREGROUND) {
        sweep_once(directory, size_bytes);
    } else if (fork() == 0) {
        const int kept = detach_with(directory);
        if (kept >= 0)
            sweep_once(kept, size_bytes);
        _exit(EXIT_SUCCESS);
    }
    close(directory);
}

/* Returns whether the home was due. */
static bool start_if_due(const struct home *home)
{
    struct usage usage;

    if (usage_read(home->directory, &usage) != 0 || !is_due(&usage))
        return false;
    sweep_staging(home);
    start(home, &usage, NO_LIMIT);
    return true;
}

/* A folder whose DIR is never used again would otherwise keep its memory until a restart. */
static int sweep_neighbour(const struct home *home, const char *directory, void *context)
{
    (void)directory, (void)context;
    if (start_if_due(home))
        fallback_remove_if_idle(home);
    return 0;
}

void sweep_if_due(const struct home *home)
{
    if (start_if_due(home) && fallback_has(home))
        (void)fallback_visit(sweep_neighbour, NULL);
}

void sweep_to_size(const struct home *home, const struct usage *usage)
{
    start(home, usage, home->size_bytes);
}
