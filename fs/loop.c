#include "fs/loop.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>

#include "common/report.h"
#include "fs/fs.h"

/* Waking this thread costs as much as a request, so while they come fast it stays awake. */
#define SPIN (50 * MICROSECOND)

/* How often a loop that never sleeps looks for signals. */
#define SIGNAL_CHECK (10 * MILLISECOND)

/* After a signal to stop, this many more requests are served. RELEASEs do not count. */
#define LAST_REQUESTS 1024

/* Does what has fallen due, and returns when something next will. */
static int64_t run_timers(struct fs *fs)
{
    int64_t request_ns = requests_serve_due(fs);
    int64_t share_ns = NEVER;

    if (fs->share) {
        share_ns = share_run_timers(fs);
        request_ns = requests_next_due(fs); /* It may have served requests, or woken them. */
    }
    const int64_t fill_ns = fills_watch_due(fs); /* second: a request may have begun a fill */
    const int64_t retry_ns = retry_expire(fs, fs->now.boot_ns);
    const int64_t wipe_ns = device_wipe_due(fs);

    reaper_reschedule(fs);
    return MIN(MIN(MIN(fill_ns, request_ns), MIN(retry_ns, wipe_ns)), share_ns);
}

enum served {
    SERVING_FAILED = -1, /* after a report */
    SERVED_NOTHING,
    SERVED_A_RELEASE,
    SERVED_ANOTHER,
};

static enum served serve_one(struct fs *fs)
{
    struct fuse_buf message = {0};
    const int received = device_receive(fs, &message);
    const struct fuse_in_header *header = message.mem;

    if (received == -ENODEV) {
        fuse_session_exit(fs->session);
        return SERVED_NOTHING;
    }
    if (received < 0)
        return report("cannot read a request: %s", strerror(-received));
    const bool has_input = fs->share && share_has_input(fs);
    if (!received && !requests_note_lull(fs) && !has_input)
        return SERVED_NOTHING;

    const bool is_release = received && header->opcode == FUSE_RELEASE;
    fs_lock(fs);
    if (fs->share)
        share_catch_up(fs, has_input);
    if (received)
        requests_accept(fs, message);
    else
        requests_catch_up(fs);
    run_timers(fs);
    fs_unlock(fs);

    /* A client that has just been answered may have been woken on this CPU, and be waiting for it.
     */
    if (!received)
        (void)sched_yield();
    return is_release ? SERVED_A_RELEASE : SERVED_ANOTHER;
}

/* Waits for a request or a timer, if `may_sleep`. Returns 1 on a signal, or -1 after a report. */
static int await(struct fs *fs, int signals, bool may_sleep)
{
    struct pollfd sources[] = {
        {.fd = signals, .events = POLLIN},
        {.fd = requests_bell(fs), .events = POLLIN},
        {.fd = fuse_session_fd(fs->session), .events = POLLIN},
        {.fd = fs->share ? share_descriptor(fs) : -1, .events = POLLIN},
    };

    fs_lock(fs);
    const int64_t due_ns = run_timers(fs);
    const int64_t wake_ns = may_sleep && !requests_have_yielded(fs) ? due_ns : 0;
    const struct timespec timeout = time_to_timespec(MAX(wake_ns - fs->now.boot_ns, 0));
    notify_flush(fs);
    fs_unlock(fs);

    if (ppoll(sources, COUNT_OF(sources), wake_ns == NEVER ? NULL : &timeout, NULL) < 0 &&
        errno != EINTR)
        return report("cannot wait for requests: %m");
    if (sources[1].revents && requests_hush_bell(fs) != 0)
        return -1;
    return sources[0].revents != 0;
}

/* A close does not wait for its RELEASE, so one that came before the signal may be queued yet. */
static enum loop_end wind_down(struct fs *fs)
{
    enum served served;

    for (int left = LAST_REQUESTS; left > 0 && (served = serve_one(fs)) > SERVED_NOTHING;)
        left -= served != SERVED_A_RELEASE;
    fuse_session_exit(fs->session);
    return LOOP_SIGNALLED;
}

static bool has_spare_cpu(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1;
}

enum loop_end loop_run(struct fs *fs, int signals)
{
    const bool may_spin = has_spare_cpu();
    int64_t served_ns = 0;
    int64_t checked_ns = 0;
    bool is_busy = false;

    if (fcntl(fuse_session_fd(fs->session), F_SETFL, O_NONBLOCK) != 0)
        return report("cannot set up /dev/fuse: %m");

    for (int64_t asked_ns = 0, now_ns; !fuse_session_exited(fs->session); asked_ns = now_ns) {
        const enum served served = serve_one(fs);
        if (served == SERVING_FAILED)
            return LOOP_FAILED;

        now_ns = clock_boot_ns();
        if (served) {
            is_busy = may_spin && asked_ns - served_ns < 2 * SPIN;
            served_ns = now_ns;
        }
        const bool is_idle = !served && !(is_busy && now_ns - served_ns < SPIN);
        if (is_idle || now_ns - checked_ns > SIGNAL_CHECK) {
            const int signalled = await(fs, signals, is_idle);
            if (signalled != 0)
                return signalled > 0 ? wind_down(fs) : LOOP_FAILED;
            now_ns = checked_ns = clock_boot_ns();
        }
    }
    return LOOP_DISCONNECTED;
}
