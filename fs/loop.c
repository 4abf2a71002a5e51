/*
 * The request loop. One thread serves everything in the order that it arrives, which is what puts
 * the end of a fill before whatever its writer does next.
 */
#include <poll.h>
#include <sched.h>

#include "fs/fs.h"
#include "fs/report.h"

/* Waking this thread costs as much as a request, so while they come fast it stays awake. */
#define SPIN (50 * MICROSECOND)

/* How often a loop that never sleeps looks for signals. */
#define SIGNAL_CHECK (10 * MILLISECOND)

/* How many requests that were made before a signal are still served. */
#define LAST_REQUESTS 1024

static void read_clock(struct fs *fs)
{
    clock_update(&fs->now);
    store_set_time(fs->store, fs->now);
}

void fs_enter(struct fs *fs)
{
    if (pthread_mutex_lock(&fs->lock) != 0)
        abort();
    read_clock(fs);
}

void fs_leave(struct fs *fs)
{
    events_deliver(fs);
    if (pthread_mutex_unlock(&fs->lock) != 0)
        abort();
}

void fs_yield(struct fs *fs)
{
    fs_leave(fs);
    (void)nanosleep(&(struct timespec){.tv_nsec = SPIN}, NULL);
    fs_enter(fs);
}

void fs_wait(struct fs *fs, pthread_cond_t *condition, int64_t timeout_ns)
{
    struct timespec time;

    if (clock_gettime(CLOCK_MONOTONIC, &time) != 0)
        abort();
    time = time_to_timespec(time_from_timespec(time) + timeout_ns);
    const int error = pthread_cond_clockwait(condition, &fs->lock, CLOCK_MONOTONIC, &time);
    if (error && error != ETIMEDOUT)
        abort();
    read_clock(fs);
}

/* Does what has fallen due, and returns when something next will. */
static int64_t run_timers(struct fs *fs)
{
    const int64_t reply_ns = park_release(fs, fs->now.boot_ns);
    const int64_t hold_ns = hold_expire(fs, fs->now.boot_ns);

    reaper_reschedule(fs);
    return MIN(reply_ns, hold_ns);
}

/* Returns 1 if it served a request, 0 if none was waiting, or -1 after a report. */
static int serve_one(struct fs *fs)
{
    const int received = fuse_session_receive_buf(fs->session, &fs->request);
    if (received == 0 || received == -EAGAIN || received == -EINTR)
        return 0;
    if (received < 0)
        return report("cannot read a request: %s", strerror(-received));

    fs_enter(fs);
    const struct counters *counters = store_counters(fs->store);
    const uint64_t evicted = counters->evicted;
    fs->reply_after_ns = 0;
    fs->privilege_rule = privileges_rule(fs->request.mem);
    fuse_session_process_buf(fs->session, &fs->request);
    memory_keep_pace(fs, counters->evicted - evicted);
    run_timers(fs);
    fs_leave(fs);
    return 1;
}

/* Waits for a request or a timer, if `may_sleep`. Returns 1 on a signal, or -1 after a report. */
static int await(struct fs *fs, int signals, bool may_sleep)
{
    struct pollfd sources[] = {
        {.fd = fuse_session_fd(fs->session), .events = POLLIN},
        {.fd = signals, .events = POLLIN},
    };

    fs_enter(fs);
    const int64_t wake_ns = run_timers(fs);
    const struct timespec timeout = time_to_timespec(may_sleep ? wake_ns - fs->now.boot_ns : 0);
    lease_send_notices(fs, &fs->notices);
    fs_leave(fs);

    const bool is_endless = may_sleep && wake_ns == NEVER;
    if (ppoll(sources, COUNT_OF(sources), is_endless ? NULL : &timeout, NULL) < 0 && errno != EINTR)
        return report("cannot wait for requests: %m");
    return sources[1].revents != 0;
}

/* A close does not wait for its RELEASE, so one that came before the signal may be queued yet. */
static enum loop_end wind_down(struct fs *fs)
{
    for (int left = LAST_REQUESTS; left > 0 && serve_one(fs) > 0; left--)
        continue;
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
        const int served = serve_one(fs);
        if (served < 0)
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
