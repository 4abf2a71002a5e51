#include "fs/background/workers.h"

#include "common/report.h"
#include "fs/fs.h"

/* One writer is enough to fill the page cache, but a disk reads faster with several reads to do. */
static const enum disk_work works[WORKER_COUNT] = {
    DISK_WRITING, DISK_REMOVING, DISK_READING, DISK_READING, DISK_READING, DISK_READING,
};

static uint64_t channel(const struct fs *fs)
{
    return (uintptr_t)&fs->workers;
}

static void signal_all(pthread_cond_t *condition)
{
    if (pthread_cond_broadcast(condition) != 0)
        abort();
}

static void answer_read(void *request, const char *data, ssize_t length)
{
    if (length < 0)
        fuse_reply_err(request, (int)-length);
    else
        fuse_reply_buf(request, data, (size_t)length);
}

/* Tells those who may be waiting for what has been done, or have work from what that evicted. */
static void announce(struct fs *fs)
{
    requests_wake(fs, channel(fs));
    signal_all(&fs->workers.progress);
    if (!fs->workers.stopping)
        reaper_reschedule(fs);
}

/* Returns false if there was none to run. */
static bool run_job(struct fs *fs, enum disk_work work)
{
    struct disk_job job;

    if (!disk_take_job(fs->store, work, &job))
        return false;
    fs_unlock(fs);
    disk_run_job(&job);
    fs_lock(fs);

    const int error = disk_finish_job(fs->store, &job);
    if (error && error != fs->workers.removal_error) {
        fs->workers.removal_error = error;
        report("cannot remove values from %s: %s; the next mount tries again",
               fs->options.disk_path, strerror(-error));
    }
    announce(fs);
    fs_unlock(fs);
    disk_end_job(&job, answer_read);
    fs_lock(fs);
    return true;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct fs *fs = worker->fs;

    /* A worker that is woken must not push the thread that serves requests off its CPU. */
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    for (fs_lock(fs); !fs->workers.stopping;) {
        const int64_t due_ns = disk_job_due(fs->store, worker->work);

        if (due_ns <= fs->now.boot_ns) {
            (void)run_job(fs, worker->work);
            continue;
        }
        worker->wake_ns = due_ns;
        fs_wait(fs, &worker->wake, MIN(due_ns - fs->now.boot_ns, DAY));
        worker->wake_ns = 0;
    }
    /* Every worker does this, since a read may have been waiting for the job that it had. */
    while (run_job(fs, DISK_READING))
        continue;
    fs_unlock(fs);
    return NULL;
}

void workers_rouse(struct fs *fs)
{
    struct workers *workers = &fs->workers;
    bool is_roused[DISK_WORKS] = {false};

    for (struct worker *each = workers->each; each < workers->each + workers->started; each++) {
        if (!is_roused[each->work] && each->wake_ns &&
            disk_job_due(fs->store, each->work) < each->wake_ns) {
            each->wake_ns = 0;
            is_roused[each->work] = true;
            signal_all(&each->wake);
        }
    }
}

int workers_start(struct fs *fs)
{
    struct workers *workers = &fs->workers;

    if (!disk_of(fs->store))
        return 0;
    fs_lock(fs);
    int error = disk_accept(fs->store);
    if (error)
        report("cannot use %s: %s", fs->options.disk_path, strerror(-error));

    workers->progress = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    while (!error && workers->started < WORKER_COUNT) {
        struct worker *worker = &workers->each[workers->started];

        *worker = (struct worker){fs, works[workers->started], .wake = PTHREAD_COND_INITIALIZER};
        if ((error = pthread_create(&worker->thread, NULL, work, worker)) != 0)
            report("cannot start the threads for the disk: %s", strerror(error));
        else
            workers->started++;
    }
    fs_unlock(fs);
    return error ? -1 : 0;
}

void workers_stop(struct fs *fs)
{
    struct workers *workers = &fs->workers;

    fs_lock(fs);
    workers->stopping = true;
    for (size_t i = 0; i < workers->started; i++)
        signal_all(&workers->each[i].wake);
    fs_unlock(fs);
    for (size_t i = 0; i < workers->started; i++) {
        if ((errno = pthread_join(workers->each[i].thread, NULL)) != 0)
            report("cannot stop the threads for the disk: %m");
    }
}

void workers_await(fuse_req_t request)
{
    struct fs *fs = fs_of(request);

    if (disk_awaits_commit(fs->store))
        writer_hurry(fs);
    request_await(request, channel(fs), NEVER);
}

/* Once the workers have stopped, the caller's thread does what they would have. */
static void await_job(struct fs *fs)
{
    if (!fs->workers.stopping)
        fs_wait(fs, &fs->workers.progress, SECOND);
    else if (!run_job(fs, DISK_REMOVING))
        (void)run_job(fs, DISK_WRITING);
}

int workers_sync(struct fs *fs)
{
    int error;

    disk_begin_sync(fs->store);
    while ((error = disk_check_sync(fs->store)) == -EAGAIN)
        await_job(fs);
    if (error)
        return error;

    fs_unlock(fs);
    error = disk_sync_files(disk_of(fs->store));
    fs_lock(fs);
    disk_end_sync(fs->store, error);
    return error;
}

void workers_settle(struct fs *fs, int error)
{
    if (!disk_of(fs->store))
        return;
    disk_settle(fs->store, error);
    announce(fs);
}

void workers_clear_up(struct fs *fs)
{
    if (!disk_of(fs->store))
        return;
    /* Edits come first, since a discarded file waits for its commit only once it has them all. */
    while (disk_job_due(fs->store, DISK_WRITING) <= fs->now.boot_ns + SECOND / 2)
        (void)run_job(fs, DISK_WRITING);
    disk_end_reprieves(fs->store, persist_keeps_old_file);
    while (disk_job_due(fs->store, DISK_REMOVING) != NEVER)
        (void)run_job(fs, DISK_REMOVING);
}
