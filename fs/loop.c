/*
 * The request loop. One thread serves everything in the order that it arrives, which is what puts
 * the end of a fill before whatever its writer does next.
 */
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

/* Waking this thread costs as much as a request, so while they come fast it stays awake. */
#define SPIN (50 * MICROSECOND)

/* How often a loop that never sleeps looks for signals. */
#define SIGNAL_CHECK (10 * MILLISECOND)

/* What was read from the kernel may be a secret. Wiping it after each request would slow writes. */
#define WIPE_DELAY (100 * MILLISECOND)

/* How many requests that were made before a signal are still served, beside every RELEASE. */
#define LAST_REQUESTS 1024

void fs_read_clock(struct fs *fs)
{
    clock_update(&fs->now);
    store_set_time(fs->store, fs->now);
}

void fs_enter(struct fs *fs)
{
    if (pthread_mutex_lock(&fs->lock) != 0)
        abort();
    fs_read_clock(fs);
}

void fs_leave(struct fs *fs)
{
    events_deliver(fs);
    if (fs->requests.woken && eventfd_write(fs->alarm, 1) != 0)
        report("cannot wake the request loop: %m");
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
    fs_read_clock(fs);
}

static int64_t wipe_message(struct fs *fs)
{
    if (fs->unwiped_bytes > 0 && fs->now.boot_ns >= fs->wipe_ns) {
        explicit_bzero(fs->request.mem, fs->unwiped_bytes);
        fs->unwiped_bytes = 0;
    }
    if (fs->unwiped_bytes > 0)
        return fs->wipe_ns;
    fs->wipe_ns = fs->now.boot_ns + WIPE_DELAY;
    return NEVER;
}

/* Does what has fallen due, and returns when something next will. */
static int64_t run_timers(struct fs *fs)
{
    const int64_t request_ns = requests_serve_due(fs);
    const int64_t reply_ns = park_release(fs, fs->now.boot_ns);
    const int64_t hold_ns = hold_expire(fs, fs->now.boot_ns);
    const int64_t wipe_ns = wipe_message(fs);

    reaper_reschedule(fs);
    return MIN(MIN(request_ns, reply_ns), MIN(hold_ns, wipe_ns));
}

int loop_receive(struct fs *fs)
{
    const ssize_t length = read(fuse_session_fd(fs->session), fs->request.mem, LARGEST_MESSAGE);

    if (length < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    fs->request.size = (size_t)length;
    fs->unwiped_bytes = MAX(fs->unwiped_bytes, (size_t)length);
    return (size_t)length < sizeof(struct fuse_in_header) ? -EIO : 1;
}

enum served {
    SERVING_FAILED = -1, /* after a report */
    SERVED_NOTHING,
    SERVED_A_RELEASE,
    SERVED_ANOTHER,
};

static enum served serve_one(struct fs *fs)
{
    const int received = loop_receive(fs);
    const struct fuse_in_header *header = fs->request.mem;

    /* An unmount gives the second if it comes while a request is being copied to us. */
    if (received == -ENODEV || received == -ECONNABORTED) {
        fuse_session_exit(fs->session);
        return SERVED_NOTHING;
    }
    if (received < 0)
        return report("cannot read a request: %s", strerror(-received));
    if (!received && !requests_note_lull(&fs->requests))
        return SERVED_NOTHING;

    const bool is_release = received && header->opcode == FUSE_RELEASE;
    fs_enter(fs);
    if (received)
        requests_accept(fs, fs->request);
    else
        requests_catch_up(fs);
    run_timers(fs);
    fs_leave(fs);
    return is_release ? SERVED_A_RELEASE : SERVED_ANOTHER;
}

/* Waits for a request or a timer, if `may_sleep`. Returns 1 on a signal, or -1 after a report. */
static int await(struct fs *fs, int signals, bool may_sleep)
{
    struct pollfd sources[] = {
        {.fd = signals, .events = POLLIN},
        {.fd = fs->alarm, .events = POLLIN},
        {.fd = fuse_session_fd(fs->session), .events = POLLIN},
    };

    fs_enter(fs);
    const int64_t due_ns = run_timers(fs);
    const int64_t wake_ns = may_sleep && !fs->requests.yielded ? due_ns : 0;
    const struct timespec timeout = time_to_timespec(MAX(wake_ns - fs->now.boot_ns, 0));
    lease_send_notices(fs, &fs->notices);
    fs_leave(fs);

    if (ppoll(sources, COUNT_OF(sources), wake_ns == NEVER ? NULL : &timeout, NULL) < 0 &&
        errno != EINTR)
        return report("cannot wait for requests: %m");
    if (sources[1].revents && eventfd_read(fs->alarm, &(eventfd_t){0}) != 0)
        return report("cannot wait for requests: %m");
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

static enum loop_end serve_all(struct fs *fs, int signals)
{
    const bool may_spin = has_spare_cpu();
    int64_t served_ns = 0;
    int64_t checked_ns = 0;
    bool is_busy = false;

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

enum loop_end loop_run(struct fs *fs, int signals)
{
    if (fcntl(fuse_session_fd(fs->session), F_SETFL, O_NONBLOCK) != 0 ||
        (fs->alarm = eventfd(0, EFD_CLOEXEC)) < 0)
        return report("cannot set up the request loop: %m");

    const enum loop_end end = serve_all(fs, signals);

    fs_enter(fs);
    events_end(fs);
    requests_serve_due(fs);
    requests_end(&fs->requests);
    fs_leave(fs);
    close(fs->alarm);
    return end;
}
