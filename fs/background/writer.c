#include "fs/background/writer.h"

#include "common/report.h"
#include "fs/fs.h"

#define ROUND_PERIOD (500 * MILLISECOND)
#define SWEEP_PERIOD (5 * SECOND)

/* More than one request can write, or a round beside a stream of those might never end. */
#define BATCH_BYTES (LARGEST_TRANSFER + LARGEST_TRANSFER / 2)

/* A read changes only a key's rank, which is not urgent. Each sweep saves this many of those. */
#define USES_PER_SWEEP 16384

/* How far clients may get ahead of a round before they are slowed to half its speed. */
#define ALLOWANCE_BYTES (16 << 20)
#define LONGEST_DELAY   SECOND

static void finish_sweep(struct fs *fs)
{
    while (persist_sweep_next(database_of(fs), fs->store))
        fs_yield(fs);
}

static void sweep(struct fs *fs, uint64_t uses)
{
    persist_begin_sweep(database_of(fs), fs->store, uses);
    finish_sweep(fs);
}

/* Under disk=. The round has taken all that it will, so clients need not be slowed for this. */
static int sync_values(struct fs *fs)
{
    if (!disk_of(fs->store))
        return 0;
    fs->writer.is_in_round = false;
    requests_wake(fs, writer_channel(fs));
    return workers_sync(fs);
}

/* Returns 1 if the round has more batches, 0 if it is committed, or an error if it is undone. */
static int save_batch(struct fs *fs)
{
    struct persist *persist = database_of(fs);
    int more;

    /* Gathering outruns any stream of changes, so a round ends once what is left fits a batch. */
    while ((more = persist_gather(persist, fs->store, BATCH_BYTES)) > 0 &&
           !persist_has_full_batch(persist))
        fs_yield(fs);

    int error = more == 0 ? sync_values(fs) : MIN(more, 0);

    fs_unlock(fs);
    if (!error)
        error = persist_write(persist, !more);
    if (error)
        (void)persist_abort(persist); /* Closing the file would undo it too. */
    fs_lock(fs);
    return error ? error : more;
}

/* One round. `progress` may be null. */
static int save(struct fs *fs, struct progress *progress)
{
    struct writer *writer = &fs->writer;
    const struct backlog before = persist_backlog(fs->store);
    int result;

    writer->is_in_round = true;
    writer->round_start_ns = writer->paced_until_ns = fs->now.boot_ns;
    writer->paced_bytes = before.owed_bytes + ALLOWANCE_BYTES;
    while ((result = save_batch(fs)) > 0) {
        if (progress && progress_is_due(progress))
            progress_show(progress, "saving", before.nodes - persist_backlog(fs->store).nodes,
                          before.nodes);
    }
    if (result == 0 && persist_round_bytes(database_of(fs)) > 0) {
        writer->counters.persist_commits++;
        writer->counters.persist_last_commit_ms = (uint64_t)(fs->now.wall_ns / MILLISECOND);
    }
    persist_settle(database_of(fs), fs->store, result);
    workers_settle(fs, result);
    writer->is_in_round = false;
    finish_sweep(fs);
    return result;
}

int writer_save_all(struct fs *fs, struct progress *progress)
{
    sweep(fs, UINT64_MAX);
    return save(fs, progress);
}

bool writer_has_started(const struct fs *fs)
{
    return fs->writer.has_started;
}

bool writer_is_in_round(const struct fs *fs)
{
    return fs->writer.is_in_round;
}

uint64_t writer_channel(const struct fs *fs)
{
    return (uintptr_t)&fs->writer;
}

bool writer_has_served(const struct fs *fs, uint64_t ticket, int *error)
{
    if (ticket > fs->writer.tickets_served)
        return false;
    *error = fs->writer.save_error;
    return true;
}

int writer_error(const struct fs *fs)
{
    return fs->writer.save_error ? fs->writer.save_error : fs->writer.wipe_error;
}

void writer_explain(const struct fs *fs, char text[static CONTROL_ERROR_SIZE])
{
    snprintf(text, CONTROL_ERROR_SIZE, "%s%s",
             fs->writer.save_error ? "" : "all is saved, but removed values are not wiped: ",
             persist_explain(writer_error(fs)));
}

/* Notes how a save or a wipe went, and logs it if that is news. */
static void record(struct fs *fs, int *latest, int error)
{
    struct writer *writer = &fs->writer;
    const int before = writer_error(fs);
    char text[CONTROL_ERROR_SIZE];

    *latest = error;
    writer->counters.persist_errors += error != 0;
    if (error && !before) {
        writer_explain(fs, text);
        report("cannot save to %s: %s", database_path(fs), text);
    } else if (before && !writer_error(fs)) {
        report("saving to %s works again", database_path(fs));
    }
}

static void wipe_disk(struct fs *fs)
{
    fs_unlock(fs);
    const int error = persist_wipe(database_of(fs));
    fs_lock(fs);
    record(fs, &fs->writer.wipe_error, error);
}

/*
 * Wipes the copies of values that SQLite has cached. It must read its pages again afterwards, so a
 * stream of fsyncs does this only now and then.
 */
static void wipe_memory(struct fs *fs)
{
    if (fs->now.boot_ns < fs->writer.memory_wipe_ns)
        return;
    fs->writer.memory_wipe_ns = fs->now.boot_ns + ROUND_PERIOD;
    fs_unlock(fs);
    persist_wipe_memory(database_of(fs));
    fs_lock(fs);
}

static void work(struct fs *fs)
{
    struct writer *writer = &fs->writer;
    const uint64_t ticket = writer->tickets;
    const bool saves_all = writer->is_asked_for_all;
    const bool sweeps = !saves_all && fs->now.boot_ns >= writer->sweep_ns;

    writer->is_asked_for_all = false;
    if (sweeps) {
        writer->sweep_ns = fs->now.boot_ns + SWEEP_PERIOD;
        reaper_purge(fs); /* A dead key that nobody asks for must leave the disk all the same. */
        sweep(fs, USES_PER_SWEEP);
    }
    record(fs, &writer->save_error, saves_all ? writer_save_all(fs, NULL) : save(fs, NULL));
    if (saves_all) /* so that an unmount has little left to wait for */
        wipe_disk(fs);
    writer->tickets_served = ticket;
    requests_wake(fs, writer_channel(fs));

    /* A failed round must give back the disk that it filled. */
    if (!saves_all && (sweeps || writer_error(fs)))
        wipe_disk(fs);
    wipe_memory(fs);
}

static void *write_behind(void *context)
{
    struct fs *fs = context;
    struct writer *writer = &fs->writer;

    for (fs_lock(fs);;) {
        const bool is_asked = writer->tickets > writer->tickets_served;
        if (writer->stopping && !is_asked)
            break;
        if (!is_asked)
            fs_wait(fs, &writer->wake, writer_error(fs) ? 4 * ROUND_PERIOD : ROUND_PERIOD);
        if (!writer->stopping || writer->tickets > writer->tickets_served)
            work(fs);
    }
    fs_unlock(fs);
    return NULL;
}

int writer_start(struct fs *fs)
{
    struct writer *writer = &fs->writer;

    if (!database_of(fs))
        return 0;
    const int error = persist_accept(database_of(fs));
    if (error)
        return report("cannot use %s: %s", database_path(fs), persist_explain(error));
    writer->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if ((errno = pthread_create(&writer->thread, NULL, write_behind, fs)) != 0)
        return report("cannot start saving: %m");
    writer->has_started = true;
    return 0;
}

static void wake(struct writer *writer)
{
    if (pthread_cond_signal(&writer->wake) != 0)
        abort();
}

void writer_stop(struct fs *fs)
{
    struct writer *writer = &fs->writer;

    if (!writer->has_started)
        return;
    persist_begin_closing(database_of(fs));
    fs_lock(fs);
    writer->stopping = true;
    wake(writer);
    fs_unlock(fs);
    if ((errno = pthread_join(writer->thread, NULL)) != 0)
        report("cannot stop saving: %m");
}

void writer_hurry(struct fs *fs)
{
    fs->writer.tickets++;
    wake(&fs->writer);
}

uint64_t writer_ask(struct fs *fs, const struct node *node)
{
    struct writer *writer = &fs->writer;

    if (node_fixture(node))
        writer->is_asked_for_all = true;
    else
        persist_mark_synced(fs->store, node);
    writer_hurry(fs);
    return writer->tickets;
}

int64_t writer_pace(struct fs *fs)
{
    struct writer *writer = &fs->writer;

    if (!writer->is_in_round)
        return 0;
    const uint64_t owed_bytes = persist_backlog(fs->store).owed_bytes;
    if (owed_bytes <= writer->paced_bytes)
        return 0;

    const double ns_per_byte = (double)(fs->now.boot_ns - writer->round_start_ns) /
                               (double)(persist_paid_bytes(database_of(fs)) + LARGEST_TRANSFER);
    const double delay_ns = 2 * ns_per_byte * (double)(owed_bytes - writer->paced_bytes);

    /* The time that the caller spent on its own counts towards its delay. */
    writer->paced_until_ns = MAX(writer->paced_until_ns, fs->now.boot_ns - MILLISECOND) +
                             (int64_t)MIN(delay_ns, (double)LONGEST_DELAY);
    writer->paced_bytes = owed_bytes;
    return writer->paced_until_ns;
}

struct persist_counters writer_counters(const struct fs *fs)
{
    const struct backlog backlog = persist_backlog(fs->store);
    struct persist_counters counters = fs->writer.counters;

    counters.persist_pending = backlog.nodes;
    if (backlog.since_ns != NEVER)
        counters.persist_lag_ms =
            (uint64_t)((fs->now.boot_ns - backlog.since_ns) / MILLISECOND) + 1;
    return counters;
}
