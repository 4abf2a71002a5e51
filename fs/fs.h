/*
 * The daemon's state, and what its parts offer each other.
 *
 * One thread serves requests, the reaper removes dead keys, and under persist= the writer saves
 * changes. Each holds the one lock while it works, and everything here but the start and the end
 * runs under it. No handler blocks: a reply that must wait is parked.
 */
#pragma once

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "common/allocator.h"
#include "common/hash.h"
#include "common/progress.h"
#include "common/protocol.h"
#include "common/text/parse.h"
#include "common/util.h"
#include "fs/options/options.h"
#include "fs/request.h"
#include "store/persist/persist.h"
#include "store/store.h"

/* The most that one request reads or writes. */
#define LARGEST_TRANSFER STORE_LARGEST_READ

/* That and its header. */
#define LARGEST_MESSAGE (LARGEST_TRANSFER + 4096)

#define NOTICE_BATCH 128

/* Nodes that have gone, for the kernel to drop. */
struct notices {
    uint64_t ids[NOTICE_BATCH];
    bool invalidates[NOTICE_BATCH];
    uint32_t count;
};

/* A time in which no names are leased. */
struct lease_pause {
    int64_t start_ns;
    int64_t end_ns;
};

struct reaper {
    pthread_t thread;
    int timer;
    int64_t wake_ns;  /* what the timer is set to */
    int64_t round_ns; /* when the next round of sampling is due */
    bool is_sampling; /* This round is still finding dead keys. */
    bool is_purging;  /* It removes every dead key now, whatever the mode. */
    bool is_working;  /* It has the lock, and will send the notices once it has let go. */
    bool stopping;
};

struct writer {
    struct persist *persist; /* null without persist= */
    char path[PATH_MAX];
    pthread_t thread;
    pthread_cond_t wake;
    bool has_started;
    bool stopping;
    int64_t sweep_ns; /* when the next of each is due */
    int64_t forget_ns;

    uint64_t tickets; /* see writer_ask */
    uint64_t tickets_served;
    bool is_asked_for_all;

    int64_t round_start_ns; /* NEVER between rounds */
    int64_t paced_until_ns;
    uint64_t paced_bytes; /* What is owed up to here has been paid for in delays. */

    int save_error; /* of the last round */
    int wipe_error;
    struct persist_counters counters;
};

/* Where store_freed_bytes stood at the last of each. */
struct memory {
    uint64_t freed_at_look;
    uint64_t freed_at_compaction;
    bool is_compacting;
};

/* A write to a setting, waiting for its answer. */
struct tuning {
    fuse_req_t request; /* or null */
    size_t length;
};

struct fs {
    struct options options;
    struct fuse_session *session;
    struct fuse_buf request; /* what the kernel's messages are read into */
    size_t unwiped_bytes;    /* at the start of that */
    int64_t wipe_ns;         /* when those are to be wiped */
    int alarm;               /* an eventfd that wakes the loop */
    struct requests requests;
    char path[PATH_MAX]; /* of the mount point */
    int seal_lock;       /* see seal_lock; -1 if there is none */

    pthread_mutex_t lock;
    struct store *store;
    struct instant now;
    struct reaper reaper;
    struct memory memory;
    struct writer writer;

    struct hold *holds;
    unsigned anonymous_holds;

    struct parked_reply *parked;
    int64_t reply_after_ns; /* The current request must not be answered before this. */

    struct notices notices;
    struct large_notice *large_notices;
    struct lease_pause lease_pauses[2]; /* for files, and for directories */
    bool has_lost_mapped_write;
    bool kernel_prunes;
    bool kernel_maps_direct_io;

    int64_t pid_namespace;
    struct snapshot *snapshots;
    struct event_reader *readers;
    struct tuning adopting, shrinking;
    uint64_t wanted_size_bytes;
};

static inline struct fs *fs_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* mount.c */

/*
 * Finds the mount point, calls `prepare`, makes `fs->session` and mounts it. Both return 0, or -1
 * after a report, having changed nothing.
 */
int mount_begin(struct fs *fs, int (*prepare)(struct fs *fs));
void mount_end(struct fs *fs);

/* greeting.c */

/* Answers the first request. Returns 0, or -1 after a report. */
int greeting_exchange(struct fs *fs);

/* loop.c */

/* Reads a message into `fs->request`. Returns 1, 0 if there is none, or a negative errno. */
int loop_receive(struct fs *fs);

void fs_read_clock(struct fs *fs);

/* Entering takes the lock and reads the clock; leaving delivers the events made meanwhile. */
void fs_enter(struct fs *fs);
void fs_leave(struct fs *fs);

/* Lets go of the lock: for long enough that requests get it, or until a signal or a timeout. */
void fs_yield(struct fs *fs);
void fs_wait(struct fs *fs, pthread_cond_t *condition, int64_t timeout_ns);

enum loop_end {
    LOOP_FAILED = -1, /* after a report */
    LOOP_SIGNALLED,
    LOOP_DISCONNECTED,
};

enum loop_end loop_run(struct fs *fs, int signals);

/* reaper.c */

int reaper_start(struct fs *fs);
void reaper_stop(struct fs *fs);

/* Wakes the reaper sooner if what was just done calls for it. */
void reaper_reschedule(struct fs *fs);

/* After a change of settings: a new rate must not wait for the old period. */
void reaper_retime(struct fs *fs);

/* Has it remove all the keys that are dead. */
void reaper_purge(struct fs *fs);

/* saving.c. These and the writer's start and stop do nothing without persist=. */

/* Both return 0, or -1 after a report. */
int saving_load(struct fs *fs);
int saving_finish(struct fs *fs, bool were_files_closed);

/* writer.c */

int writer_start(struct fs *fs);
void writer_stop(struct fs *fs);

/* A round that saves every use too. `progress` may be null. */
int writer_save_all(struct fs *fs, struct progress *progress);

/*
 * Asks for a commit of all that has changed, and of this node even in mid-fill; for a control file,
 * of every use too. Returns a ticket, which is served when that round has ended.
 */
uint64_t writer_ask(struct fs *fs, const struct node *node);

/* Until when the current request's reply should wait, so that the writer can catch up. */
int64_t writer_pace(struct fs *fs);

struct persist_counters writer_counters(const struct fs *fs);

static inline int writer_error(const struct writer *writer)
{
    return writer->save_error ?: writer->wipe_error;
}

/* That error in words. */
void writer_explain(const struct writer *writer, char text[static CONTROL_ERROR_SIZE]);

/* memory.c */

bool memory_needs_tending(const struct fs *fs);

/* Gives up the lock for a while. */
void memory_tend(struct fs *fs);

/* After each request, which does its share of wiping, and of compacting if it evicted. */
void memory_keep_pace(struct fs *fs, uint64_t evictions);

/* Wipes or moves a little. Returns false once there is nothing left to do. */
bool memory_step(struct fs *fs);

/* lease.c */

struct store_observer lease_observer(struct fs *fs);

/* After the greeting. */
void lease_begin(struct fs *fs);

/* For how many seconds the kernel may trust a name's absence. */
double lease_for_miss(void);

/* Describes a node to the kernel. If that reaches it with a name, call store_reference. */
struct fuse_entry_param lease_entry(const struct fs *fs, const struct node *node);

/* Asks the kernel to fetch a node's attributes again. */
void lease_revoke_attributes(const struct fs *fs, const struct node *node);

/* For a node that has just been opened: whether the handle is to be direct_io. */
bool lease_bypasses_cache(const struct fs *fs, const struct node *node);

/* Just before store_close. */
void lease_note_close(const struct fs *fs, const struct node *node);

/* Saves the first reader of a small value a READ. No other handle may be open, or it might have the
 * page locked. */
void lease_push_contents(const struct fs *fs, const struct node *node);

/* Moves the notice of one large value, which the reaper is to send, to `fs->notices`. */
bool lease_take_large_notice(struct fs *fs);

/* Sends and empties them. This needs no lock, if they are a copy. */
void lease_send_notices(const struct fs *fs, struct notices *notices);

/* privileges.c */

enum privilege_rule privileges_rule(const void *message);

/* Clears the node's set-ID bits if the current request calls for that. */
void privileges_drop(fuse_req_t request, struct node *node);

/* park.c */

/* Each replies at `reply_after_ns`, which is almost always at once. */
void reply_status(fuse_req_t request, int error);
void reply_opened(fuse_req_t request, const struct fuse_file_info *file);
void reply_changed(fuse_req_t request, const struct node *node);

/* For a request that made a name, and opened `file` unless that is null. References the node. */
void reply_made(fuse_req_t request, struct node *node, const struct fuse_entry_param *entry,
                const struct fuse_file_info *file);

void reply_contents(fuse_req_t request, const struct node *node, uint64_t offset, size_t length);

/* These wait for a ticket too, unless it is 0, and fail if its round did. */
void reply_written(fuse_req_t request, size_t length, uint64_t ticket);
void reply_saved(fuse_req_t request, uint64_t ticket);

/* Sends the replies that are due, and returns when the next one is, or NEVER. */
int64_t park_release(struct fs *fs, int64_t now_ns);

/* hold.c */

/* The node that a request names. If it is gone for this caller: replies, and returns null. */
struct node *resolve(fuse_req_t request, fuse_ino_t id);

/* The same for OPEN, which an open handle on a dead node does not excuse. */
struct node *resolve_for_open(fuse_req_t request, fuse_ino_t id);

/* Replies ESTALE, which makes the kernel walk the caller's path once more. */
void reply_stale(fuse_req_t request, struct node *open_node);

/* The caller's LOOKUP found a node; the caller's system call is ending. */
void hold_found(fuse_req_t request, struct node *node);
void hold_end(fuse_req_t request, fuse_ino_t id);

/* Ends the holds that have run out, and returns when the next one does, or NEVER. */
int64_t hold_expire(struct fs *fs, int64_t now_ns);

/* control.c */

int control_create(struct fs *fs);
void control_free(struct fs *fs);

/* Whether it is a control file with something to read, and what stat is to say of one. */
bool control_has_text(const struct node *node);
void control_stat(struct stat *status);

/* Whether it has a name that leads each user to a different node. */
bool control_is_personal(const struct node *node);

/* Whether the name is kept for another user than the caller. */
bool control_reserves(fuse_req_t request, const char *name);

/* As store_lookup, for a parent that is a fixture. */
int control_lookup(fuse_req_t request, struct node *parent, const char *name, struct node **node);

/* These reply. `node` is a fixture. */
void control_open(fuse_req_t request, struct node *node, struct fuse_file_info *file);
void control_read(fuse_req_t request, const struct node *node, size_t size, off_t offset,
                  const struct fuse_file_info *file);
void control_write(fuse_req_t request, const struct node *node, const char *data, size_t size,
                   off_t offset);
void control_release(fuse_req_t request, struct node *node, const struct fuse_file_info *file);

/* tune.c */

/* Replies, now or from tune_step, which returns false once it has nothing left to do. */
void tune(fuse_req_t request, const struct mount_option *option, const char *data, size_t length);
bool tune_is_pending(const struct fs *fs);
bool tune_step(struct fs *fs);
void tune_abandon(struct fs *fs);

/* events.c */

/* Returns null if memory ran out. */
struct event_reader *events_open(struct fs *fs);
int events_count(const struct fs *fs);
void events_close(struct fs *fs, struct event_reader *reader);

/* The store's observer. It only queues: events_deliver answers those who wait. */
void events_publish(void *context, enum cause cause, const struct dentry *entry);
void events_deliver(struct fs *fs);

/* Replies, now or later. */
void events_read(fuse_req_t request, struct event_reader *reader, size_t size, bool may_wait);

/* Takes `waiter`, which may be null. Returns whether a read would not wait. */
bool events_poll(struct event_reader *reader, struct fuse_pollhandle *waiter);

/* Gives every reader an end of file, and returns their number. */
int events_end(struct fs *fs);

/* Each family of operations adds its handlers. */

void add_greeting_operations(struct fuse_lowlevel_ops *operations);
void add_name_operations(struct fuse_lowlevel_ops *operations);
void add_file_operations(struct fuse_lowlevel_ops *operations);
void add_listing_operations(struct fuse_lowlevel_ops *operations);
void add_metadata_operations(struct fuse_lowlevel_ops *operations);
void add_control_operations(struct fuse_lowlevel_ops *operations);
