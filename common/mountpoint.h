/* Finding, checking and unmounting mount points. This needs no libfuse, which ttlfs(1) lacks. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define MOUNT_TYPE "fuse.ttlfs"

enum mount_state {
    MOUNT_ABSENT,
    MOUNT_LIVE,
    MOUNT_DEAD, /* Its daemon has gone. */
};

/* Whether this process can open the FUSE device. If not, errno says why. */
bool mountpoint_has_device(void);

/* Likewise, but returns 0, or -1 after a report. */
int mountpoint_check_device(void);

/* Like realpath, but works on a dead mount too. Returns 0, or -1 with errno set. */
int mountpoint_resolve(const char *path, char resolved[static PATH_MAX]);

/* Whether the topmost mount at a resolved path is a ttlfs, and answers. */
enum mount_state mountpoint_state(const char *path);

/*
 * Unmounts, through fusermount3 if need be. Returns 0, -EBUSY without a report if the mount is in
 * use and `lazily` is false, or -1 after a report.
 */
int mountpoint_unmount(const char *path, bool lazily);

/* Catches what libfuse and fusermount3 print, so that a failure can be told in one line. */
struct capture {
    int file;
    int saved_stderr;
};

/* Sends standard error to a file in memory. Returns 0, or -1 after a report. */
int capture_begin(struct capture *capture);

/* Restores standard error. Returns the last line printed, less its program's name. */
const char *capture_end(struct capture *capture, char text[static PATH_MAX]);
