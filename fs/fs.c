#include "fs/fs.h"

/* About as long as it takes to wake the thread that serves requests. */
#define YIELD (50 * MICROSECOND)

void fs_read_clock(struct fs *fs)
{
    clock_update(&fs->now);
    store_set_time(fs->store, fs->now);
}

void fs_lock(struct fs *fs)
{
    if (pthread_mutex_lock(&fs->lock) != 0)
        abort();
    fs_read_clock(fs);
}

void fs_unlock(struct fs *fs)
{
    events_deliver(fs);
    requests_ring_if_woken(fs);
    workers_rouse(fs);
    if (pthread_mutex_unlock(&fs->lock) != 0)
        abort();
}

void fs_yield(struct fs *fs)
{
    fs_unlock(fs);
    (void)nanosleep(&(struct timespec){.tv_nsec = YIELD}, NULL);
    fs_lock(fs);
}

void fs_wait(struct fs *fs, pthread_cond_t *condition, int64_t timeout_ns)
{
    struct timespec time;

    requests_ring_if_woken(fs);
    workers_rouse(fs);
    if (clock_gettime(CLOCK_MONOTONIC, &time) != 0)
        abort();
    time = time_to_timespec(time_from_timespec(time) + timeout_ns);
    const int error = pthread_cond_clockwait(condition, &fs->lock, CLOCK_MONOTONIC, &time);
    if (error && error != ETIMEDOUT)
        abort();
    fs_read_clock(fs);
}
