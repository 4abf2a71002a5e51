/*
 * Keeping a store in an SQLite database. docs/persistence.md has the format.
 *
 * Changes are saved in rounds, each one transaction. A round gathers a batch of what has changed,
 * writes it, and goes on until one batch has taken all that is left. What changes meanwhile is
 * gathered again. So nothing is copied in advance, and a commit is the store exactly as it stood at
 * the last gathering, but for values that were still being filled.
 *
 * Calls that take the store are the store's calls: brief, and one at a time. The others wait for
 * the disk, and are for one thread. Errors are negative errnos, for persist_explain.
 */
#pragma once

#include "store/store.h"

struct persist;

/* Told now and then how far a wait or a load has come. It returns false to cancel that. */
struct watcher {
    bool (*watch)(void *context, const char *job, uint64_t done, uint64_t total);
    void *context;
};

/*
 * Opens the file, or makes it, and locks it. It may wait for a daemon that is still saving. A file
 * is not changed until persist_accept. On success, the caller must persist_close `*opened`.
 */
int persist_open(const char *path, const struct watcher *watcher, struct persist **opened);

/* After a load that succeeded: makes the file private, and ready for saving. */
int persist_accept(struct persist *persist);

/* From now on, another daemon that wants the file waits for it rather than being refused. */
void persist_begin_closing(const struct persist *persist);

/*
 * Closes the file and frees `persist`, even if it fails. It leaves SQLite's log behind only if
 * something is amiss: if not `is_saved`, or after an error.
 */
int persist_close(struct persist *persist, bool is_saved);

/*
 * Writes and empties the batch, and commits after the round's last. If either this or a gathering
 * fails, roll the round back with persist_abort.
 */
int persist_write(struct persist *persist, bool is_last);
int persist_abort(const struct persist *persist);

/* Between rounds: leaves no trace of what was removed, and shrinks the file. */
int persist_wipe(struct persist *persist);

/* An error in words, with its cure. The text is static. */
const char *persist_explain(int error);

/* Between rounds: wipes what SQLite and this thread's stack still have of any value. */
void persist_wipe_memory(const struct persist *persist);

/* What was lost from the log that the file was opened with, in words, or null if nothing was. */
const char *persist_explain_loss(const struct persist *persist);

/*
 * Fills a new store that was made with `persists`, evicts what does not fit, and from then on
 * tracks the store's changes. The calls below need this first. After a failure, free the store.
 */
int persist_load(struct persist *persist, struct store *store, const struct watcher *watcher);

/*
 * Adds some changes to the batch, which is full at about `enough_bytes`. Returns 1 if more are to
 * come, 0 if not, or -ENOMEM.
 */
int persist_gather(struct persist *persist, struct store *store, size_t enough_bytes);
bool persist_has_full_batch(const struct persist *persist);

/*
 * Ends the round, and begins a sweep that must be finished before the next. That queues what this
 * round left for later, and after an `error` all that it took.
 */
void persist_settle(struct persist *persist, struct store *store, int error);

/*
 * How much the round has gathered so far: as the size of its batches, and in the measure of
 * `owed_bytes`, which adds a page for each node.
 */
uint64_t persist_round_bytes(const struct persist *persist);
uint64_t persist_paid_bytes(const struct persist *persist);

/* The node's value is to be saved as it stands, even if it is still being filled. */
void persist_mark_synced(struct store *store, const struct node *node);

/* Under disk=: whether the database keeps this file as the old value of a key in mid-fill. */
bool persist_keeps_old_file(const struct store *store, uint64_t file_id);

/*
 * Call this before the last round. It removes the dead keys, and from then on the client is told
 * nothing of nodes. If `were_files_closed`, every fill is saved as it stands.
 */
void persist_prepare_last_round(struct store *store, bool were_files_closed);

struct backlog {
    uint64_t nodes;      /* that wait to be gathered */
    int64_t since_ns;    /* when the oldest change that is not committed was made, or NEVER */
    uint64_t owed_bytes; /* an estimate of all the writing that changes have ever called for */
};

struct backlog persist_backlog(const struct store *store);

/*
 * Between rounds: a pass over all nodes, in steps until one returns false. It queues up to `uses`
 * nodes that were only read, and gives up the old values of fills that are taking long.
 */
void persist_begin_sweep(struct persist *persist, struct store *store, uint64_t uses);
bool persist_sweep_next(struct persist *persist, struct store *store);
