/*
 * Keeping a store's larger values in files, in a directory beside its index. docs/disk.md has the
 * layout, and value/backing.h says what is known of each file.
 *
 * No call of the store waits for the disk. What would is left as a job, which one of the client's
 * threads takes, runs and finishes. A call that cannot go on until then returns -EAGAIN, and
 * disk_is_awaited tells that from the end of a turn.
 *
 * Calls that take the store are the store's calls: brief, and one at a time. The others wait for
 * the disk, and may run beside them. Errors are negative errnos.
 */
#pragma once

#include "store/store.h"

#define DISK_INDEX_NAME "index.db"

struct disk;

/* directory.c */

/*
 * Makes a new store keep its values in the directory, until it is freed. Returns -ENOTEMPTY if that
 * has no index, but has something that is not ours. Nothing in it is changed until disk_accept.
 */
int disk_open(struct store *store, const char *path, uint64_t memory_bytes);

/* Null for a store that is all in memory. */
struct disk *disk_of(const struct store *store);

/*
 * Finds the files that there are. Call it once the index is locked, and before it is loaded.
 * Returns -ENOTEMPTY if something else has the name of one of our subdirectories.
 */
int disk_list(struct disk *disk);

/* After a load that succeeded: makes the directory private, and has the strays removed. */
int disk_accept(struct store *store);

/* read.c */

/*
 * Before an open: returns 0 if the node's bytes are all there, and -EAGAIN if only a job can tell.
 * If they are not, it removes the node and returns -ENOENT.
 */
int disk_check_or_free(struct store *store, struct node *node);

/* After store_read has returned -EAGAIN: leaves the read to a job, whose answer has `asker`. */
int disk_read_later(const struct node *node, uint64_t offset, size_t length, void *asker);

/* job.c */

/* Each kind wants threads of its own, so that a slow job delays only its like. */
enum disk_work {
    DISK_READING,
    DISK_WRITING,
    DISK_REMOVING,
    DISK_WORKS,
};

#define JOB_EDITS 256

/* Only store/disk uses the fields. */
struct disk_job {
    struct disk *disk;
    struct backing *backing;
    struct disk_read *read; /* or null */
    struct edit *edits[JOB_EDITS];
    size_t edit_count, done_count;
    struct edit *spent; /* the list of those to free */
    uint64_t file_id, stored_size;
    int descriptor; /* or -1 */
    bool exists, removes;
    int edit_error;
};

/* When a job of that kind is next worth taking, or NEVER. Waiting lets small ones pile up. */
int64_t disk_job_due(const struct store *store, enum disk_work work);

/* Returns false if there is no such job. Otherwise run it, finish it and end it. */
bool disk_take_job(struct store *store, enum disk_work work, struct disk_job *job);
void disk_run_job(struct disk_job *job);

/* Returns the error of a removal that failed, which leaves a value's bytes behind, or else 0. */
int disk_finish_job(struct store *store, struct disk_job *job);

/* Is given the bytes of a read that was left for later, or else its error. */
typedef void disk_answer(void *asker, const char *data, ssize_t length);
void disk_end_job(struct disk_job *job, disk_answer *answer);

/*
 * After the last round: from now on no file waits for a commit. Those that the index still keeps
 * stay for the next mount, and the rest are to be removed.
 */
typedef bool disk_keeper(const struct store *store, uint64_t file_id);
void disk_end_reprieves(struct store *store, disk_keeper *keeps);

/* Whether the -EAGAIN of this turn is to wait for a job, and whether a commit must come first. */
bool disk_is_awaited(const struct store *store);
bool disk_awaits_commit(const struct store *store);

/*
 * sync.c. A file is on the disk before the commit that names it. So after a round's last gathering:
 * begin, run jobs until disk_check_sync stops returning -EAGAIN, sync the files, end, and commit.
 * After an error the round must fail. Settle each round, whatever became of it.
 */

void disk_begin_sync(struct store *store);
int disk_check_sync(struct store *store);
int disk_sync_files(struct disk *disk);
void disk_end_sync(struct store *store, int error);
void disk_settle(struct store *store, int error);

/* limits.c */

/* Why a load evicted, other than for the size. It is all zeros for a store without a disk. */
struct disk_load {
    bool has_outgrown_memory;
    uint64_t evicted_with_lost; /* keys that went because their unit had a file missing */
};

struct disk_load disk_load_outcome(const struct store *store);

struct disk_counters disk_counters(const struct store *store);
