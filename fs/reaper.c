/* The background thread: it removes dead keys, and gives freed memory back to the system. */
#include <sys/timerfd.h>
#include <unistd.h>

#include "fs/fs.h"
#include "fs/report.h"

/* The longest that it keeps requests waiting, and its pause to let them through. */
#define SLICE (250 * MICROSECOND)
#define PAUSE (50 * MICROSECOND)
#define TURN  (4 * SLICE)

/* A round of sampling may work for this part of the time between rounds. */
#define ROUND_BUDGET_DIVISOR 4

static void set_timer(struct reaper *reaper, int64_t wake_ns)
{
    const struct itimerspec setting = {.it_value = time_to_timespec(MAX(wake_ns, 1))};

    reaper->wake_ns = wake_ns;
    if (timerfd_settime(reaper->timer, TFD_TIMER_ABSTIME, &setting, NULL) != 0)
        report("cannot set the expiry timer: %m");
}

void reaper_reschedule(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;
    int64_t wake_ns = NEVER;

    if (tune_is_pending(fs) || memory_needs_tending(fs))
        wake_ns = 0;
    else if (fs->options.expiry == EXPIRY_SAMPLE)
        wake_ns = reaper->round_ns;
    else if (fs->options.expiry == EXPIRY_TIMER)
        wake_ns = store_next_due(fs->store);

    if (wake_ns < reaper->wake_ns)
        set_timer(reaper, wake_ns);
}

void reaper_retime(struct fs *fs)
{
    fs->reaper.round_ns = MIN(fs->reaper.round_ns, fs->now.boot_ns + SECOND / fs->options.hz);
}

static bool expire_next(struct fs *fs)
{
    return fs->options.expiry == EXPIRY_TIMER && store_expire_next(fs->store);
}

static bool expire_sample(struct fs *fs)
{
    return store_expire_sample(fs->store);
}

/* Takes steps, in slices, until one finds nothing or it has worked for `budget_ns`. */
static void sweep(struct fs *fs, bool (*step)(struct fs *), int64_t budget_ns)
{
    while (budget_ns > 0 && !fs->reaper.stopping) {
        const int64_t slice_ns = MIN(SLICE, budget_ns);
        do {
            if (!step(fs))
                return;
        } while (clock_boot_ns() < fs->now.boot_ns + slice_ns);
        budget_ns -= slice_ns;

        /* Unlocking alone would not do: this thread would win the lock straight back. */
        fs_leave(fs);
        (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
        fs_enter(fs);
    }
}

static void do_what_is_due(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;

    /* Each gets a turn, so that a long change of settings does not hold up expiry. */
    sweep(fs, tune_step, TURN);
    sweep(fs, expire_next, TURN);
    if (fs->options.expiry == EXPIRY_SAMPLE && fs->now.boot_ns >= reaper->round_ns) {
        const int64_t period_ns = SECOND / fs->options.hz;
        const int64_t late_ns = (fs->now.boot_ns - reaper->round_ns) % period_ns;

        reaper->round_ns = fs->now.boot_ns - late_ns + period_ns;
        store_count_round(fs->store);
        sweep(fs, expire_sample, period_ns / ROUND_BUDGET_DIVISOR);
    }
    lease_prune(fs);

    if (memory_needs_tending(fs)) {
        sweep(fs, memory_compact_step, TURN);
        memory_tend(fs);
    }
}

static void *reap(void *context)
{
    struct fs *fs = context;

    for (fs_enter(fs); !fs->reaper.stopping; fs_enter(fs)) {
        do_what_is_due(fs);
        if (fs->reaper.stopping)
            break;
        fs->reaper.wake_ns = NEVER;
        reaper_reschedule(fs);
        fs_leave(fs);

        uint64_t expirations;
        if (read(fs->reaper.timer, &expirations, sizeof expirations) < 0 && errno != EINTR) {
            report("background expiry has stopped: %m");
            return NULL;
        }
    }
    fs_leave(fs);
    return NULL;
}

int reaper_start(struct fs *fs)
{
    struct reaper *reaper = &fs->reaper;

    memory_begin(fs);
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
    fs_enter(fs);
    fs->reaper.stopping = true;
    set_timer(&fs->reaper, 0);
    fs_leave(fs);

    if ((errno = pthread_join(fs->reaper.thread, NULL)) != 0)
        report("cannot stop background expiry: %m");
    close(fs->reaper.timer);
}
