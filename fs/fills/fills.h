/*
 * Whole values: making the readers and writers of a file take turns, so that plain `>` and `cat`
 * never meet half a value. docs/reference.md has the rules as users see them.
 *
 * This module keeps a record of every handle. An open that meets no other costs only that record;
 * all that follows is for opens that meet, and for fills that last.
 *
 *   admission.c   decides whether an open goes ahead, waits, or writes aside
 *   aside.c       keeps the value of a later redirect apart until it closes
 *   watch.c       looks at lasting fills now and then, and starts the TTL of stalled ones
 *   deadlock.c    finds redirects that wait for each other's ends
 *   inspector.c   the thread that reads /proc for those, with process.c and relation.c
 */
#pragma once

#include <pthread.h>

#include "fs/libfuse.h"

#define FILE_BUCKETS 4096
#define WATCH_STAGES 4

struct fills {
    struct open_file *files[FILE_BUCKETS];
    struct open_file *spare_file;
    struct handle *spare_handle;

    struct handle *watched[WATCH_STAGES]; /* each in the order in which they are due */

    uint64_t failed_id; /* the file whose writer last closed after a failed write, and when */
    int64_t failed_ns;

    pthread_t inspector;
    pthread_cond_t has_inquiries;
    struct inquiry *inquiries;
    struct inquiry *current_inquiry; /* null if its handle has been closed meanwhile */
    bool has_inspector;
    bool is_ending;
};

/* Returns 0, or -1 after a report. */
int fills_begin(struct fs *fs);

/* When the loop has ended. A value that is aside takes its file's place, as its close would do. */
void fills_end(struct fs *fs);

/* Without the lock, once the device is closed, since the inspector may be waiting for the mount. */
void fills_free(struct fs *fs);

enum admission {
    ADMITTED,
    ADMITTED_ASIDE,
    NOT_ADMITTED, /* The request waits, or has been refused. */
};

/* `is_retry` is for an open whose caller has been told ESTALE, which the kernel hides only once. */
enum admission fills_admit(fuse_req_t request, const struct node *node, int flags, bool is_retry);

/* Sets memory aside for the next fills_open. Returns 0 or -ENOMEM. */
int fills_reserve(struct fs *fs);

/* As store_open, and fills in `info` for the reply. */
int fills_open(fuse_req_t request, struct node *node, int flags, bool goes_aside,
               struct fuse_file_info *info);

/* Replies to the RELEASE and frees the handle, or lets the request wait. */
void fills_release(fuse_req_t request, const struct fuse_file_info *info);

/* What store_open gave for the handle, and the node that its writes go to. */
store_handle fills_mode(const struct fuse_file_info *info);
struct node *fills_target(const struct fuse_file_info *info);

/* As store_write, through the handle. */
ssize_t fills_write(struct fs *fs, const struct fuse_file_info *info, const char *data,
                    size_t length, off_t offset);

/* Before the handle's data is saved: if that is aside, makes it the file's. */
void fills_surface(struct fs *fs, const struct fuse_file_info *info);

/* Whether the file is being filled by a process that is still there to finish it. */
bool fills_is_filling(const struct fs *fs, const struct node *node);

/* How many handles fill the file itself, and how many write aside. */
struct fill_census {
    unsigned in_place, aside;
};
struct fill_census fills_census(const struct fs *fs, const struct node *node);

/* Whether the handle's last write failed. */
bool fills_has_failed(const struct fuse_file_info *info);

/* Looks at the fills that are due for it. Returns when the next one is, or NEVER. */
int64_t fills_watch_due(struct fs *fs);

/* After fill_wait has changed: lets every open that waits be judged again. */
void fills_wake_all(struct fs *fs);
