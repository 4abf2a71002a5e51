/* The state of a store's disk, and what the files of disk/ offer each other. */
#pragma once

#include <errno.h>

#include "common/util.h"
#include "store/disk/disk.h"
#include "store/state.h"

/* How many files are kept open, whatever the number of keys and of handles. */
#define OPEN_FILES 64

/* The files are spread over this many subdirectories. */
#define SHARDS 256

/* A read, or a check of the file if it has no asker, that waits for a job. */
struct disk_read {
    struct disk_read *prev, *next;
    void *asker;
    struct range range;
    char *buffer; /* the job's */
    int error;
};

struct listed_file {
    uint64_t id;
    uint16_t shard;
    bool is_claimed;
};

struct disk {
    struct backings backings;
    struct store *store;
    uint64_t lost_values;

    /* Owner: directory.c. */
    int directory;
    int index;             /* It stays open, because closing it would drop SQLite's locks. */
    uint64_t largest_size; /* of a file there */
    bool can_punch;
    struct listed_file *listed; /* in order, from disk_list until disk_accept */
    size_t listed_count, listed_capacity;

    /* Owner: descriptors.c. */
    struct {
        struct backing *backing; /* or null */
        int descriptor;
    } open_files[OPEN_FILES];
    size_t next_to_close;

    /* Owner: read.c. */
    char *read_buffer;

    /* Owner: job.c. */
    int64_t stalled_ns; /* when the last attempt to write ended */
    int stall_error;    /* with which it failed, or 0 */
    bool is_exhausted;  /* Nothing has been removed since, so another would fail too. */
    bool is_awaited, awaits_commit;

    /* Owner: sync.c. */
    int64_t gathered_ns;
    int loss_error; /* for the next round to fail with, because an edit was lost */

    /* Owner: limits.c. */
    bool is_loading;
    bool is_tight; /* The disk is so full that no file should wait to be removed. */
    struct disk_load load;
    uint64_t memory_bytes;
    uint64_t capacity_bytes; /* what the store could hold, if it had all the disk that is free */
    int64_t measured_ns;     /* when that was found */
    uint64_t held_bytes;     /* the most that the store has held since the disk filled, or 0 */
    int64_t refused_ns;      /* when the disk last said that it was full */
};

static inline struct disk *disk_of_backing(const struct backing *backing)
{
    return CONTAINER_OF(backing->all, struct disk, backings);
}

/* Null unless the node has a value, and that is in a file. */
static inline struct backing *backing_of(const struct node *node)
{
    return node_has_value(node) ? value_backing(&node->value) : NULL;
}

/* directory.c. These wait for the disk, and return a descriptor, zero or a negative errno. */

int directory_open_file(const struct disk *disk, uint64_t file_id);
int directory_make_file(const struct disk *disk, uint64_t file_id);
int directory_remove_file(const struct disk *disk, uint64_t file_id);
int directory_sync_shard(const struct disk *disk, unsigned shard);
unsigned directory_shard(uint64_t file_id);

/* Fails instead of waiting, unless the kernel has the file's name and inode in memory. */
int directory_open_cached_file(const struct disk *disk, uint64_t file_id);

/* descriptors.c */

/* The backing's descriptor, or -1. It stays open while the backing is in a job. */
int descriptor_of(const struct backing *backing);

/* Takes a descriptor over for a backing that has none, and closes the oldest if there are many. */
void descriptor_keep(struct backing *backing, int descriptor);

/* Returns the backing's descriptor for the caller to close, or -1. */
int descriptor_take(struct backing *backing);

/* Returns -ENOENT if the file has been removed, and otherwise sets its size. */
int descriptor_measure(int descriptor, uint64_t *size);

/* read.c */

/*
 * Fills the buffer with what the file has in the range, which is zeros past `stored_size`. Returns
 * -ENOENT if the file is too short. The flags are preadv2's.
 */
int read_stored(int descriptor, uint64_t stored_size, struct range range, char *buffer, int flags);

/* Returns -EAGAIN, and has the client wait for the next job to finish. */
static inline int disk_await(struct disk *disk)
{
    disk->is_awaited = true;
    return -EAGAIN;
}

/* job.c */

/* Gives up a value whose file is missing or damaged. Its node is removed, and may be freed. */
void job_lose_value(struct disk *disk, struct backing *backing);

/* Whether the error is the file's own, so that trying again is no use. */
bool is_damage(int error);

/* The error that keeps edits from being written, if trying again is of no use just now; or 0. */
int job_lasting_error(struct disk *disk);

/* limits.c */

static inline bool is_full_disk(int error)
{
    return error == -ENOSPC || error == -EDQUOT;
}

/* After the disk has said that it is full: evicts some. Returns whether any room is on its way. */
bool limits_relieve(struct disk *disk);
