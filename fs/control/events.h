/*
 * The readers of .ttlfs/events. Each has a buffer of lines. Once that is full, events are only
 * counted until it has been read empty, so a reader that stalls costs next to nothing.
 */
#pragma once

#include "fs/libfuse.h"

struct events {
    struct event_reader *readers;
};

/* Returns null if memory ran out. Closing frees the reader. */
struct event_reader *events_open(struct fs *fs);
void events_close(struct fs *fs, struct event_reader *reader);
int events_count(const struct fs *fs);

/* Publishing only adds a line to each buffer. Delivering wakes the readers that have lines. */
void events_publish(const struct fs *fs, enum cause cause, const struct dentry *dentry);
void events_deliver(struct fs *fs);

/* Replies, now or later. */
void events_read(fuse_req_t request, struct event_reader *reader, size_t size, bool may_wait);

/* Takes over `waiter`, which may be null. Returns whether a read would not wait. */
bool events_poll(struct event_reader *reader, struct fuse_pollhandle *waiter);

/* Gives every reader an end of file, and returns their number. */
int events_end(struct fs *fs);

/* Frees the readers that are left, since an unmount can overtake a RELEASE. */
void events_free(struct fs *fs);
