/*
 * The backing of a value that lies in a file on a disk: what is known of that file, and the edits
 * that it has yet to be given. Nothing here does I/O. A change to the value is only noted, as an
 * edit, and the backing joins a queue from which store/disk takes its jobs. So the value is always
 * the file's first `stored_size` bytes, with the edits applied in order.
 *
 * A backing outlives its value, because the last commit of the index may still name its file. It
 * waits for the next commit, and so does the cutting of a tail that the last one counts in the
 * size.
 *
 *   A backing that                  is in the queue of
 *   is in a job                     none
 *   else has reads                  QUEUE_READS
 *   else is condemned               QUEUE_REMOVALS, or none once its file is removed
 *   else has edits                  QUEUE_EDITS
 *   else was left by a refill       QUEUE_REFILLS, if that fill has outlasted a commit
 *   else is discarded               QUEUE_COMMIT
 *   else has a cut                  QUEUE_CUTS
 */
#pragma once

#include "common/clock.h"
#include "store/value/blocks.h"
#include "store/value/value.h"

/* A value of up to this size, without holes, takes less in memory than its file would on a disk. */
#define LARGEST_UNBACKED 1024

enum edit_kind {
    EDIT_WRITE,
    EDIT_PUNCH,
    EDIT_RESIZE, /* to `range.start` */
};

struct edit {
    struct edit *prev, *next;
    struct range range;
    enum edit_kind kind;
    bool is_awaited; /* A commit waits for it, and so for those before it. */
    char data[];
};

enum queue_kind {
    QUEUE_NONE,
    QUEUE_READS,
    QUEUE_EDITS,
    QUEUE_REMOVALS,
    QUEUE_COMMIT,
    QUEUE_REFILLS,
    QUEUE_CUTS,
    QUEUE_KINDS,
};

struct backing {
    struct backings *all;
    uint64_t file_id;
    uint64_t owner_id; /* of the node whose value it is, or last was */
    uint64_t size;
    uint64_t stored_size; /* A file that is shorter than this has been damaged. */
    struct blocks blocks; /* as they will be after the edits */
    struct edit *edits;   /* oldest first */
    struct edit *cut;     /* the resizing that waits for a commit, or null */
    struct disk_read *reads;
    struct backing *prev, *next;
    int64_t waiting_since_ns; /* when it was discarded or cut */

    uint8_t queue;           /* enum queue_kind */
    uint8_t descriptor_slot; /* its place among the open files plus one, or 0 */
    uint8_t open_error;      /* the errno that the next open is to fail with, or 0 */

    bool exists : 1;        /* Its file has been made. */
    bool is_named : 1;      /* The index may name its file. */
    bool is_unsynced : 1;   /* It has changed since it was last saved. */
    bool is_in_job : 1;     /* A thread is working on its file. */
    bool is_discarded : 1;  /* Its value has gone. */
    bool has_outlasted : 1; /* A commit has come and gone since then, in mid-fill. */
    bool is_lost : 1;       /* Its file is missing or damaged, so the value has no bytes to give. */
    bool is_condemned : 1;  /* Nothing keeps its file any more. */
    bool is_removed : 1;
    bool has_shown_holes : 1;
    bool is_cold : 1; /* A read has had to wait for the disk since it was last opened. */
};

struct backing_queue {
    struct backing *first;
    int64_t since_ns; /* when it was last empty */
};

/* A file that must be on the disk before the next commit. */
struct unsynced_file {
    uint64_t file_id;
    uint64_t owner_id;
    bool is_new; /* Its name must be too. */
    bool has_failed;
};

/* What all the backings of a store share. */
struct backings {
    const struct instant *now;
    uint64_t last_file_id;
    int64_t settled_ns; /* Whatever was discarded or cut before this has had its commit. */
    struct backing_queue queues[QUEUE_KINDS];

    uint64_t block_bytes;     /* of the values */
    uint64_t memory_bytes;    /* of their backings, without the edits */
    uint64_t freed_bytes;     /* all that `block_bytes` has ever fallen by */
    uint64_t discarded_bytes; /* of the files that have no value any more */
    uint64_t edit_bytes;      /* the memory of all edits */
    uint64_t awaited_edits;

    struct unsynced_file *unsynced;
    size_t unsynced_count, unsynced_capacity;
};

/* What a value's users need. */

/* Returns null for a value that is in memory. */
static inline struct backing *value_backing(const struct value *value)
{
    return value->tagged_backing & 1 ? (struct backing *)(value->tagged_backing - 1) : NULL;
}

/* Whether the value has a backing, or needs one for this call of value_write. */
bool value_needs_backing(const struct value *value, uint64_t offset, const char *data,
                         uint64_t length);

/* By how much the cost would grow with value_back, and then with a write to this range. */
uint64_t value_backed_growth(const struct value *value, uint64_t offset, uint64_t length);

/* Moves a small value to a new file, unless it is in one. Returns false if memory ran out. */
bool value_back(struct value *value, struct backings *all, uint64_t owner_id);

/* Gives an empty value a file that exists, with no blocks so far. Returns null without memory. */
struct backing *value_adopt_file(struct value *value, struct backings *all, uint64_t owner_id,
                                 uint64_t file_id, uint64_t size);

/* What value.h's functions do for a value with a backing. False means that memory ran out. */

bool backing_write(struct backing *backing, struct range range, const char *data);
bool backing_resize(struct backing *backing, uint64_t size);
bool backing_punch(struct backing *backing, struct range range);
void backing_discard(struct backing *backing);
void backing_relocate(struct value *value);

/* What persist/ and disk/ need. */

/* Notes that the next commit will name the file. Returns false if memory ran out. */
bool backing_note_saved(struct backing *backing);

/* Has a file that no value owns removed. Returns false if memory ran out. */
bool backings_condemn_stray(struct backings *all, uint64_t file_id);

/* Has the file removed, without waiting for a commit. */
void backing_condemn(struct backing *backing);

/* Lets the cut go ahead. The value must not grow while it has one. */
void backing_apply_cut(struct backing *backing);

/* Applies the edits to `buffer`, which has what the file holds in that range. */
void backing_overlay(const struct backing *backing, struct range range, char *buffer);

/* Takes the oldest edit out. The caller frees it, which wipes it and needs no lock. */
struct edit *backing_take_edit(struct backing *backing);
void edit_free(struct edit *edit);

/* After any change to its state: puts it in the queue where it now belongs. */
void backing_requeue(struct backing *backing);

/* For one that is discarded, and has no reads and no descriptor. Its file stays as it is. */
void backing_free(struct backing *backing);
