/* Reading the kernel's messages from /dev/fuse. Only the request loop's thread uses this. */
#pragma once

#include "fs/libfuse.h"

struct device {
    char *buffer;
    size_t unwiped_bytes; /* how much of the buffer has been used since its last wipe */
    int64_t wipe_ns;      /* when the next wipe is due, or 0 */
};

/* Returns 0, or -1 after a report. */
int device_begin(struct fs *fs);
void device_end(struct fs *fs);

/*
 * Reads a message, which is good until the next call, and needs no lock. Returns 1, 0 if there is
 * none, -ENODEV once the mount has gone, or another negative errno.
 */
int device_receive(struct fs *fs, struct fuse_buf *message);

/* Wipes the messages that have been served, if that is due. Returns when it next is, or NEVER. */
int64_t device_wipe_due(struct fs *fs);
