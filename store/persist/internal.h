/* What the files of persist/ share among themselves. */
#pragma once

#include <errno.h>
#include <sqlite3.h>

#include "store/internal.h"
#include "store/persist/persist.h"

/* The errors that are ours. */
#define DAMAGED      (-EUCLEAN)
#define FOREIGN      (-EMEDIUMTYPE)
#define TOO_NEW      (-EPROTONOSUPPORT)
#define IN_USE       (-EBUSY)
#define STILL_SAVING (-ETIMEDOUT)
#define TOO_LARGE    (-EOVERFLOW)
#define MOVED        (-EIDRM)

/* What a mount found in the log. */
enum log_state {
    LOG_WHOLE,
    LOG_TORN, /* Its last commit is lost, as a crash could explain. */
    LOG_DAMAGED,
};

/* A pass over the ledger's accounts, made in steps. */
struct sweep {
    void (*visit)(struct persist *persist, struct store *store, uint32_t slot);
    uint32_t slot;
    uint32_t count;
    uint32_t left;
    uint64_t work; /* done in this step */
    uint64_t uses; /* that it may still queue */
};

struct persist {
    char *path;
    int file; /* for our locks. Closing it would drop SQLite's too. */
    bool was_made, had_log, is_accepted;
    enum log_state log_state;
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];

    struct batch batch;
    uint64_t round_bytes, round_nodes;
    int round_error;      /* of the last that was settled */
    bool starts_afresh;   /* The round first empties the tables. */
    bool has_leftovers;   /* for persist_wipe */
    uint64_t file_bytes;  /* These two are as the last wipe left them. */
    uint64_t spare_bytes; /* on the disk */
    uint64_t freed_at_repacking;
    struct row mount; /* as it will next be saved */

    struct sweep sweep;
    uint32_t uses_resume_slot; /* where a sweep last ran out of uses */
};

/* claim.c */

/* Opens or makes the file, waits for its locks, and looks at its header. */
int claim_file(struct persist *persist, const struct watcher *watcher);
bool claim_stands(const struct persist *persist);

/* Makes it and its log private. */
int claim_privacy(const struct persist *persist);

/* database.c */

const char *database_log_path(const struct persist *persist);

/* Returns DAMAGED unless the structure of the file is sound, which rows' checksums cannot tell. */
int database_check(const struct persist *persist);

/* Says which node a GET of parts is for. */
int database_query(const struct persist *persist, enum statement statement, uint32_t slot);

/* Returns 1 with the next row, which is good until the next call, or 0 after the last. */
int database_next(const struct persist *persist, enum statement statement, struct row *row);

/* forget.c */

/* Before SQLite is first used. Returns one of its result codes. */
int forget_set_up(void);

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

/* See persist_settle. */
void sweep_begin_requeuing(struct persist *persist, struct ledger *ledger);

/* wipe.c */

#define PAGE_BYTES 4096

/* Below this, no page that begins with a page's number can pass for a tree's: 128 GiB. */
#define MOST_PAGES 0x01ffffff

/* The name of the VFS to open the file with, or null if it cannot be had. */
const char *wiping_vfs(void);

/* How many zeros go after an attribute or a chunk. */
int wiping_padding(const struct row *row);

/* describe.c */

/* A directory that has expired keeps its place until it is empty. */
bool has_place_in_file(const struct node *node);

/* Whether its value lies in chunks rather than in its row. */
bool has_chunks(const struct node *node);
bool has_lists(const struct node *node);

/* Adds the node's row, and if asked a small value's chunk, and its links and attributes. */
void describe_node(const struct store *store, const struct node *node, bool with_value,
                   bool with_lists, struct batch *batch);
void describe_chunk(const struct node *node, const struct chunk *chunk, struct batch *batch);
void describe_mount(const struct store *store, struct row *row);

/* The other way: all but the names, attributes and value. The node has extras if it is idle. */
void restore_node(struct store *store, struct node *node, const struct row *row);
void restore_mount(struct store *store, const struct row *row);

/* The root's part of a mount's row, from a store that is new. */
void describe_root_options(const struct store *store, struct row *row);

/* Gives the root those of its options that are not what they were. */
void restore_root_options(struct store *store, const struct row *old, const struct row *new);
