#include "fs/background/reaper.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

#define SLICE (250 * MICROSECOND) /* the longest that it keeps the lock */
#define PAUSE (50 * MICROSECOND)  /* between slices, to let requests through */
#define TURN  (4 * SLICE)         /* of one job, before the next has its own */

/*
 * Sampling takes a quarter of the time at most. It rests after each slice, since the kernel frees
 * the inodes of a burst all at once, and occupies a CPU for milliseconds to do it.
 */
#define SAMPLER_REST_RATIO 3

static void set_timer(struct reaper *reaper, int64_t wake_ns)
{
    const struct itimerspec alarm_time = {.it_value = time_to_timespec(MAX(wake_ns, 1))};

    reaper->wake_ns = wake_ns;
    if (timerfd_settime(reaper->timer, TFD_TIMER_ABSTIME, &alarm_time, NULL) != 0)
        report("cannot set the expiry timer: %m");
}

void reaper_reschedule(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;
    int64_t wake_ns = NEVER;

    if (reaper->is_sampling || reaper->is_purging || settings_are_changing(fs) ||
        memory_needs_tending(fs) || notify_has_large(fs))
        wake_ns = 0;
    else if (fs->options.expiry == EXPIRY_SAMPLE)
        wake_ns = reaper->round_ns;
    else if (fs->options.expiry == EXPIRY_TIMER)
        wake_ns = store_next_due(fs->store);

    wake_ns = MIN(wake_ns, store_next_chore(fs->store));
    if (wake_ns < reaper->wake_ns)
        set_timer(reaper, wake_ns);
}

void reaper_retime(struct fs *fs)
{
    fs->reaper.round_ns = MIN(fs->reaper.round_ns, fs->now.boot_ns + SECOND / fs->options.hz);
}

void reaper_purge(struct fs *fs)
{
    fs->reaper.is_purging = fs->options.expiry == EXPIRY_LAZY;
    reaper_reschedule(fs);
}

static bool expire_next(struct fs *fs)
{
    const bool has_found = (fs->options.expiry == EXPIRY_TIMER || fs->reaper.is_purging) &&
                           store_expire_next(fs->store);
    fs->reaper.is_purging &= has_found;
    return has_found;
}

static bool do_chore(struct fs *fs)
{
    return store_do_chore(fs->store);
}

static bool expire_sample(struct fs *fs)
{
    return fs->options.expiry == EXPIRY_SAMPLE && store_expire_sample(fs->store);
}

/* Takes steps until one finds nothing, and then returns false, or until it is time to let go. */
static bool work_a_slice(struct fs *fs, bool (*step)(struct fs *))
{
    bool has_more;

    do
        has_more = step(fs);
    while (has_more && !notify_has_collected_enough(fs) &&
           clock_boot_ns() < fs->now.boot_ns + SLICE);
    return has_more;
}

/*
 * Gives a job its turn, and returns whether it has more to do. After each slice the thread rests
 * for `rest_ratio` times as long.
 */
static bool take_turn(struct fs *fs, bool (*step)(struct fs *), int rest_ratio)
{
    const int64_t end_ns = fs->now.boot_ns + TURN;
    bool has_more = true;

    while (has_more && fs->now.boot_ns < end_ns && !fs->reaper.stopping) {
        const int64_t start_ns = fs->now.boot_ns;

        notify_begin_collecting(fs);
        has_more = work_a_slice(fs, step);
        const struct notices notices = notify_end_collecting(fs);
        if (!has_more && notices.count == 0)
            break;
        fs_unlock(fs);
        notify_send(fs, &notices);

        /* Unlocking alone would not do: this thread would win the lock straight back. */
        const int64_t rest_ns = rest_ratio * (clock_boot_ns() - start_ns);
        const struct timespec rest = time_to_timespec(MAX(rest_ns, PAUSE));
        if (has_more)
            (void)nanosleep(&rest, NULL);
        fs_lock(fs);
    }
    return has_more;
}

/* The jobs take turns, so that a long one delays no other. */
static void do_what_is_due(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;

    take_turn(fs, settings_step, 0);
    take_turn(fs, do_chore, 0);
    take_turn(fs, expire_next, 0);
    take_turn(fs, notify_collect_large, 0);

    if (fs->options.expiry == EXPIRY_SAMPLE && fs->now.boot_ns >= reaper->round_ns) {
        const int64_t period_ns = SECOND / fs->options.hz;
        const int64_t late_ns = (fs->now.boot_ns - reaper->round_ns) % period_ns;

        reaper->round_ns = fs->now.boot_ns - late_ns + period_ns;
        reaper->is_sampling = true;
        store_count_round(fs->store);
    }
    if (reaper->is_sampling)
        reaper->is_sampling = take_turn(fs, expire_sample, SAMPLER_REST_RATIO);

    if (memory_needs_tending(fs)) {
        take_turn(fs, memory_step, 0);
        memory_tend(fs);
    }
}

static void *reap(void *context)
{
    struct fs *fs = context;

    for (fs_lock(fs); !fs->reaper.stopping; fs_lock(fs)) {
        do_what_is_due(fs);
        if (fs->reaper.stopping)
            break;
        fs->reaper.wake_ns = NEVER;
        reaper_reschedule(fs);
        fs_unlock(fs);

        uint64_t expirations;
        if (read(fs->reaper.timer, &expirations, sizeof expirations) < 0 && errno != EINTR) {
            report("background expiry has stopped: %m");
            return NULL;
        }
    }
    fs_unlock(fs);
    return NULL;
}

int reaper_start(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;

    reaper->round_ns = fs->now.boot_ns;
    reaper->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    if (reaper->timer >= 0 && (errno = pthread_create(&reaper->thread, NULL, reap, fs)) == 0)
        return 0;
    report("cannot start background expiry: %m");
    close(reaper->timer);
    return -1;
}

void reaper_stop(struct fs *fs)
{
    fs_lock(fs);
    fs->reaper.stopping = true;
    set_timer(&fs->reaper, 0);
    fs_unlock(fs);

    if ((errno = pthread_join(fs->reaper.thread, NULL)) != 0)
        report("cannot stop background expiry: %m");
    close(fs->reaper.timer);
}
