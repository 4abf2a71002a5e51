/*
 * The thread that writes changes behind to the database, a round at a time. It gives up the lock
 * for all its I/O. Without a database it never starts.
 */
#pragma once

#include <pthread.h>

#include "common/progress.h"
#include "fs/libfuse.h"

struct writer {
    pthread_t thread;
    pthread_cond_t wake;
    bool has_started;
    bool stopping;
    int64_t sweep_ns;       /* when the next sweep is due */
    int64_t memory_wipe_ns; /* when SQLite's memory may next be wiped */

    uint64_t tickets; /* see writer_ask */
    uint64_t tickets_served;
    bool is_asked_for_all;

    bool is_in_round;
    int64_t round_start_ns;
    int64_t paced_until_ns;
    uint64_t paced_bytes; /* Clients have been delayed for all that they wrote up to here. */

    int save_error; /* of the last round */
    int wipe_error;
    struct persist_counters counters;
};

/* Returns 0, or -1 after a report. Stopping first serves the tickets that are out. */
int writer_start(struct fs *fs);
void writer_stop(struct fs *fs);
bool writer_has_started(const struct fs *fs);

/*
 * Runs a round in the caller's thread, which saves the ranks that reads changed too. `progress` may
 * be null.
 */
int writer_save_all(struct fs *fs, struct progress *progress);

/*
 * Asks for a commit of all that has changed, and of this node even in mid-fill; for a control file,
 * of the ranks that reads changed too. Returns a ticket, which is served when that round has ended.
 */
uint64_t writer_ask(struct fs *fs, const struct node *node);

/* Has the next round begin as soon as it can. */
void writer_hurry(struct fs *fs);

/* If the ticket has been served, sets `*error` to how the latest round went. */
bool writer_has_served(const struct fs *fs, uint64_t ticket, int *error);

/* The channel that is woken after each round. */
uint64_t writer_channel(const struct fs *fs);
bool writer_is_in_round(const struct fs *fs);

/* Until when the current request's reply should wait, so that the round can catch up. */
int64_t writer_pace(struct fs *fs);

struct persist_counters writer_counters(const struct fs *fs);

/* Why saving is failing now, or 0; and that in words. */
int writer_error(const struct fs *fs);
void writer_explain(const struct fs *fs, char text[static CONTROL_ERROR_SIZE]);
