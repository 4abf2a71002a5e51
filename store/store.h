/*
 * The expiring store: a tree of files with deadlines, inside a size limit.
 *
 * It knows nothing of FUSE, never prints, reads no clock and takes no lock. Its client makes one
 * call at a time, and says what time it is with store_set_time.
 *
 * Functions return zero (or a length) or a negative errno, and a call that fails changes nothing
 * that a user can see. Permissions are the client's business. Any call may remove dead keys, and
 * any that stores something may evict, so a node pointer is good only until the next call, unless
 * the node is open or held. Ids are good for ever.
 */
#pragma once

#include <sys/uio.h>

#include "common/clock.h"
#include "common/protocol.h"
#include "store/eviction/policy.h"
#include "store/inspect.h"

#define STORE_ROOT_ID      1
#define STORE_LEAST_SIZE   65536
#define STORE_MOST_LINKS   65000
#define STORE_MOST_OPENS   65535 /* of one node */
#define STORE_MOST_HOLDS   65000
#define STORE_MOST_BUDGETS 4096
#define STORE_MOST_DEPTH   4096 /* of directories below the root */

/* What a fill does to the deadline of a file that exists. */
enum overwrite_rule {
    OVERWRITE_RENEW,
    OVERWRITE_KEEP,
    OVERWRITE_CLEAR,
};

struct store_settings {
    uint64_t size_bytes;
    const struct policy *policy;
    enum overwrite_rule overwrite;
    double evict_cap; /* as a share of the size */
    double jitter;    /* as a share of an inherited TTL */
};

enum pin {
    PIN_UNSET,
    PIN_OFF,
    PIN_ON,
};

/* What a directory gives the files written below it. A zero leaves the choice to its parent. */
struct defaults {
    int64_t ttl_ns;
    int64_t idle_ns;
    enum pin pin;
};

struct node_spec {
    mode_t mode; /* with the type */
    uid_t uid;
    gid_t gid;
    dev_t device;       /* for a device */
    const char *target; /* for a symbolic link */
    bool opens_at_once; /* A regular file's store_open is the very next call. */
    const struct node
        *destination; /* for a staged file: the directory whose budget pays, or null */
    uint64_t id;      /* of a node that is being loaded; otherwise 0 */
};

/*
 * How the store tells its client what happens. These may call store_path and inspect.h, and nothing
 * else in the store.
 */
struct store_observer {
    void *context;
    void (*event)(void *context, enum cause cause, const struct dentry *dentry);

    /* The rest tell of nodes that the client has a reference to, and may have cached. */

    /* The node may now die at `deadline_ns`, which is sooner than `previous_ns`. */
    void (*deadline_advanced)(void *context, const struct node *node, int64_t previous_ns,
                              int64_t deadline_ns);
    /* The node has lost its names, but is not freed yet. */
    void (*died)(void *context, const struct node *node);
    /* The node is about to be freed. */
    void (*freed)(void *context, const struct node *node);
};

struct store_config {
    struct store_settings settings;
    struct store_observer observer;
    struct node_spec root;
    struct defaults root_defaults;
    uid_t owner;   /* of the mount */
    uint64_t seed; /* for hashing and sampling */
    /* persist_load will follow, so each node is charged for the record of its changes. */
    bool persists;
    /* The client can fetch a directory's TTL again, so that does not keep it from eviction. */
    bool holds_copies;
};

/* The store as a whole */

/* The caller frees it with store_free. Returns null if memory ran out. */
struct store *store_new(const struct store_config *config, struct instant now);
void store_free(struct store *store);
void store_set_time(struct store *store, struct instant now);

/*
 * Gives the calls that follow a turn of about this long. One that has to remove or allocate more
 * than fits in the turn returns -EAGAIN, and is to be made again in a new turn, where it will find
 * less left to do. Until the first turn there is no such limit.
 */
void store_begin_turn(struct store *store, int64_t duration_ns);

/* Large values are wiped after they have gone, in steps. A step returns false if none was left. */
bool store_needs_wiping(const struct store *store);
bool store_wipe_next(struct store *store);

const struct store_settings *store_settings(const struct store *store);

/* The counters of all budgets together. Nodes that only the client remembers count as free room. */
struct counters store_report(const struct store *store);

struct budget_report {
    const struct dentry *dentry; /* of its directory, or null for the mount's */
    const struct policy *policy;
    struct counters counters; /* The mount's include those of all the others. */
    uint64_t room_bytes;      /* what can be added without evicting */
};

/* Reports on the budget that a node is in, or that a directory has. */
struct budget_report store_report_budget(struct store *store, const struct node *node);

/* Gives `take` the budget of each directory that has one, of which there are at most so many. */
typedef void budget_reader(void *context, const struct budget_report *report);
void store_report_budgets(const struct store *store, budget_reader *take, void *context);
size_t store_budget_count(const struct store *store);

/* Counts what `ttlfs run` reports of an entry or its directory. Returns 0 or -EINVAL. */
int store_count_run(struct store *store, const struct node *node, struct run_report report);

/* Whether any directory lets somebody other than the owner write in it. */
bool store_is_shared(const struct store *store);

/* All the keys that it has ever evicted, and all the bytes that it has ever freed. */
uint64_t store_evictions(const struct store *store);
uint64_t store_freed_bytes(const struct store *store);

/* Those of them that were memory, and the memory that it has now. A value in a file is neither. */
uint64_t store_freed_memory(const struct store *store);
uint64_t store_memory_bytes(const struct store *store);

/* What an empty file costs against the size. */
uint64_t store_least_key_cost(void);

/*
 * Chores are what calls leave to be done later, such as bringing a large tree into a new budget, or
 * freeing the files of a unit that was evicted. The first says when one is next due, or NEVER. The
 * second takes a short step, and returns false if none was due.
 */
int64_t store_next_chore(const struct store *store);
bool store_do_chore(struct store *store);

/* Settings that change while the store is in use */

/*
 * Applies all the settings except a smaller size, which takes store_shrink. After a change of
 * policy, call store_adopt_next until it returns false.
 */
void store_configure(struct store *store, const struct store_settings *settings);

/* Hands one more node to the new policy. Returns false once there are none left. */
bool store_adopt_next(struct store *store);

/*
 * Takes one step towards a smaller size. Returns 1 if more steps are needed, 0 once the size is in
 * force, or -ENOSPC if it is out of reach. The limit comes down with each step, so after a failure
 * the caller restores it with store_configure.
 */
int store_shrink(struct store *store, uint64_t size_bytes);

/*
 * Compaction. Each step moves nodes in memory, so that sparsely used pages can be given back.
 * Begin, and then step until a step returns false.
 */

void store_begin_compacting(struct store *store);
bool store_compact_next(struct store *store);

/* Paths */

/* The path from the root, for the caller to free. Returns null if memory ran out. */
char *store_path(const struct dentry *dentry);

/* Single nodes */

/* Returns null if the node has been freed. It may be dead: see store_is_dead. */
struct node *store_find(struct store *store, uint64_t id);

/* Whether the id is a directory's. It works even after the node has been freed. */
bool store_was_directory(uint64_t id);

/*
 * Count how often the client has been told of a node, and how many of those it has forgotten.
 * Forgetting the last frees a node that has no name.
 */
void store_reference(struct node *node, bool with_lease);
void store_forget(struct store *store, uint64_t id, uint64_t references);

/* Whether it is about a second old at most. Rarely, this is true of an old one never leased. */
bool store_is_newborn(const struct store *store, const struct node *node);

/*
 * A held node is neither evicted nor freed. It still dies on time, but keeps its names, unseen,
 * until something else needs them, so that a truncating open can revive it. Unholding frees a node
 * that nothing else keeps.
 */
void store_hold(struct store *store, struct node *node);
void store_unhold(struct store *store, struct node *node);

/* Modes, owners and times */

/* Null members stay as they are. */
struct metadata_change {
    const mode_t *mode;
    const uid_t *uid;
    const gid_t *gid;
    const off_t *size;
    const int64_t *atime_ns;
    const int64_t *mtime_ns;
};

void store_stat(const struct node *node, struct stat *status);

/* Returns -EPERM for a fixture. A new size can also fail with -EISDIR, -EINVAL or -ENOSPC. */
int store_change(struct store *store, struct node *node, const struct metadata_change *change);

/* Names. These return the errors of the system calls that they serve. */

/* Returns -ENOENT for a dead key. `*may_revive` is then set if a hold keeps its name. */
int store_lookup(struct store *store, struct node *parent, const char *name, struct node **node,
                 bool *may_revive);

/* The same, but counts no miss, and returns null for any error. */
struct node *store_peek(struct store *store, struct node *parent, const char *name);

/* A regular file starts a fill, for store_open to take over within a second. */
int store_create(struct store *store, struct node *parent, const char *name,
                 const struct node_spec *spec, struct node **node);

/*
 * A directory with this tag is a staging directory. Regular files can be made in it and renamed out
 * of it, and one that is still there at its last close is removed.
 */
#define FIXTURE_STAGING 1

/*
 * Adds a node that is the client's to interpret, by its nonzero `tag`. It is not a key and costs
 * nothing; users cannot change it (-EPERM), and ordinary directories do not list it.
 */
int store_add_fixture(struct store *store, struct node *parent, const char *name,
                      const struct node_spec *spec, uint8_t tag, struct node **node);

/* Takes the names of a fixture or a file that the client has no more use for. It counts as dead. */
void store_discard(struct store *store, struct node *node);

int store_link(struct store *store, struct node *node, struct node *parent, const char *name);
int store_unlink(struct store *store, struct node *parent, const char *name);
int store_rmdir(struct store *store, struct node *parent, const char *name);

/* `flags` are renameat2's. Only a file with one name can change budgets; others get -EXDEV. */
int store_rename(struct store *store, struct node *from_parent, const char *from_name,
                 struct node *to_parent, const char *to_name, unsigned flags);

/* Listings */

/* Positions up to this one are the client's, for "." and "..". */
#define LISTING_START 2

/*
 * Open and close a directory or a fixture. A listing's positions are good while its directory stays
 * open. Opening returns -ENFILE past STORE_MOST_OPENS.
 */
int store_open_node(struct store *store, struct node *node);
void store_close_node(struct store *store, struct node *node);

/*
 * Finds the live dentry that follows `*position`, whether or not that one is still there, and moves
 * the position on to it. `*dentry` is null at the end. After -EAGAIN the position has moved too.
 */
int store_list(struct store *store, const struct node *node, uint64_t *position,
               const struct dentry **dentry);

/* The contents of regular files */

/* What the store needs to know of an open file. The client keeps it. */
enum {
    HANDLE_FILLS = 1 << 0,
    HANDLE_WRITES = 1 << 1,
    HANDLE_STREAMS =
        1 << 2, /* It fills a value that is no use unless whole, as `cmd > key` does. */
    HANDLE_WRITES_BACK = 1 << 3, /* Added for one write, of a mapping, whose writer has moved on. */
};
typedef unsigned store_handle;

/*
 * Opens a regular file with open(2)'s flags; pass O_CREAT only for a file just created. A dead
 * node can be opened too, and O_TRUNC revives one whose name a hold has kept.
 */
int store_open(struct store *store, struct node *node, int flags, store_handle *handle);
void store_close(struct store *store, struct node *node, store_handle handle);

/* Before a handle that fills is closed: says how long that took, which is the key's user.cost. */
void store_note_fill_time(struct store *store, struct node *node, int64_t duration_ns);

/*
 * Begins a fill of a live file, as a truncating open does, but leaves its value alone. The writer
 * gets `*aside` instead, an empty file without a name. Both are open under the one `*handle`, and
 * each must be closed.
 */
int store_open_aside(struct store *store, struct node *node, store_handle *handle,
                     struct node **aside);

/* Exchanges the values of two open files, in constant time. One that is cut off stays so. */
void store_swap_values(struct store *store, struct node *first, struct node *second);

/*
 * Returns how much it wrote, which is short only if memory ran out, or else -EINVAL, -EFBIG,
 * -ENOSPC, -ENOMEM, -EAGAIN or an error of the disk.
 */
ssize_t store_write(struct store *store, struct node *node, store_handle handle, const char *data,
                    size_t length, off_t offset);

/* The most that one call of store_read takes. */
#define STORE_LARGEST_READ (1024 * 1024)

/* Is given the bytes of a read, in parts that are good only until it returns. */
typedef void store_reader(void *context, const struct iovec *parts, int count);

/*
 * Calls `take` once, with as much of the range as a file or a symbolic link has. For a value on a
 * disk it may instead return -EIO, or -EAGAIN: see disk_read_later.
 */
int store_read(const struct node *node, uint64_t offset, size_t length, store_reader *take,
               void *context);

/* The first offset from `offset` on that is in a hole (or in data), or else the size. */
uint64_t store_seek(const struct node *node, uint64_t offset, bool hole);

/*
 * Serves fallocate, with its `mode` and errors. `*done` starts at 0, and carries the call's
 * progress from turn to turn.
 */
int store_allocate(struct store *store, struct node *node, store_handle handle, int mode,
                   off_t offset, off_t length, uint64_t *done);

/* Extended attributes, with the system calls' arguments and errors */

bool store_supports_attribute(const char *name);

/* Whether the attribute means something on this node, and is not simply kept. */
bool store_is_builtin(const struct node *node, const char *name);

int store_set_attribute(struct store *store, struct node *node, const char *name, const char *value,
                        size_t length, int flags);
int store_remove_attribute(struct store *store, struct node *node, const char *name);
ssize_t store_get_attribute(const struct store *store, const struct node *node, const char *name,
                            char *buffer, size_t capacity);
ssize_t store_list_attributes(const struct store *store, const struct node *node, char *buffer,
                              size_t capacity);

/* Deadlines */

/* The soonest that any name of the node can die, if it were closed now. Or NEVER. */
int64_t store_deadline(const struct store *store, const struct node *node);

/* The TTL that a file written in the directory now would inherit, with its jitter; or NEVER. */
int64_t store_default_ttl(struct store *store, const struct node *directory);

/* Whether the key, or its unit, has a TTL that is waiting for the end of the key's fill. */
bool store_is_ttl_paused(const struct store *store, const struct node *node);

/*
 * Starts a TTL that is waiting for the end of a fill, as if that had ended at `start_ns`. It leaves
 * the key `notice_ns` from now, if the TTL is that long. Returns the deadline.
 */
int64_t store_start_ttl(struct store *store, struct node *node, int64_t start_ns,
                        int64_t notice_ns);

/* Makes it wait again, if the key is alive and being filled, and still has that deadline. */
void store_pause_ttl(struct store *store, struct node *node, int64_t deadline_ns);

/* Whether it expired or was otherwise removed by the store. An unlinked node is not dead. */
bool store_is_dead(const struct store *store, const struct node *node);

/* When the next key is due for removal, or NEVER. */
int64_t store_next_due(const struct store *store);

/* Each takes one short step of background expiry, and returns whether it found a dead key. */
bool store_expire_sample(struct store *store);
bool store_expire_next(struct store *store);

/* Counts one round of sampling in `sample_rounds`. */
void store_count_round(struct store *store);
