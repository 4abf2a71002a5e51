/* The open database, and what the files that work on it offer each other. */
#pragma once

#include <errno.h>
#include <sqlite3.h>

#include "store/persist/ledger.h"
#include "store/persist/persist.h"

/* The errors to which persist_explain gives a meaning of our own. */
#define DAMAGED       IMPORT_INVALID
#define FOREIGN       (-EMEDIUMTYPE)
#define TOO_NEW       (-EPROTONOSUPPORT)
#define IN_USE        (-EBUSY)
#define STILL_SAVING  (-ETIMEDOUT)
#define TOO_LARGE     IMPORT_TOO_LARGE
#define OVERCOMMITTED IMPORT_OVERCOMMITTED
#define MISPLACED     IMPORT_MISPLACED
#define MOVED         (-EIDRM)

/* What a mount found in the log. */
enum log_state {
    LOG_WHOLE,
    LOG_TORN, /* Its last commit is lost, as a crash could explain. */
    LOG_DAMAGED,
};

/* A pass over the ledger's slots, made in steps. */
struct sweep {
    void (*visit)(struct persist *persist, struct ledger *ledger, uint32_t slot);
    uint32_t slot;
    uint32_t count;
    uint32_t left;
    uint64_t work; /* done in this step */
    uint64_t uses; /* that it may still queue */
};

struct persist {
    char *path;
    int file; /* for our locks. It stays open, because closing it would drop SQLite's too. */
    bool was_made, had_log, is_accepted;
    int64_t version; /* of the format that the file is in */
    enum log_state log_state;
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];

    struct batch batch;
    uint64_t round_bytes, round_nodes;
    int round_error;             /* of the last that was settled */
    bool starts_afresh;          /* The round first empties the tables. */
    bool has_leftovers;          /* Something has been written since the last persist_wipe. */
    uint64_t file_bytes;         /* These two are as the last wipe left them. */
    uint64_t spare_bytes;        /* on the disk */
    uint64_t freed_at_repacking; /* store_freed_memory when a round last started afresh */
    struct row mount;            /* as it will next be saved */

    struct sweep sweep;
    uint32_t uses_resume_slot; /* where a sweep last ran out of uses */
};

/* lock.c */

/* Opens or makes the file, waits for its locks, and checks that its header is ours. */
int lock_file(struct persist *persist, const struct watcher *watcher);

/* Whether the path still leads to the file that was locked. */
bool lock_is_on_path(const struct persist *persist);

/* Gives the file and its log mode 600. */
int lock_make_private(const struct persist *persist);

/* database.c */

const char *database_log_path(const struct persist *persist);

/* Returns DAMAGED unless the structure of the file is sound, which rows' checksums cannot tell. */
int database_check(const struct persist *persist);

/* Chooses the node whose chunks, attributes or links the statement will get. */
int database_query(const struct persist *persist, enum statement statement, uint32_t slot);

/* Returns 1 with the next row, which is good until the next call, or 0 after the last. */
int database_next(const struct persist *persist, enum statement statement, struct row *row);

/* wipe_memory.c */

/*
 * Makes SQLite wipe what it frees. Call it before SQLite is first used. Returns an SQLite result
 * code.
 */
int wiping_memory_set_up(void);

/* log.c */

/* Sets `log_state`. The log must exist, and not have been written to yet. */
int log_inspect(struct persist *persist);

/* room.c */

/*
 * Before a commit: grows the file to `bytes`, if it is smaller. On success, `*old_bytes` is for
 * room_give_back, should the commit fail.
 */
int room_take(const struct persist *persist, off_t bytes, off_t *old_bytes);
void room_give_back(const struct persist *persist, off_t old_bytes);

/* After the log is emptied: measures the file and the disk, and sets some of that aside. */
void room_reserve(struct persist *persist);

/* sweep.c */

/* Begins the sweep that persist_settle describes. */
void sweep_begin_requeuing(struct persist *persist, struct ledger *ledger);

/* wipe.c */

#define PAGE_BYTES 4096

/* Below this, no page that begins with a page's number can pass for a tree's: 128 GiB. */
#define MOST_PAGES 0x01ffffff

/* The name of the VFS to open the file with, or null if it cannot be had. */
const char *wiping_vfs(void);

/* How many zeros go after an attribute or a chunk. */
int wiping_padding(const struct row *row);
