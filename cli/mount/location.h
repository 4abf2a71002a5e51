/*
 * A location is where a command works: a directory on a ttlfs mount, and that mount's control
 * directory. Opening one proves that the directory is on ttlfs, so that no command changes files
 * elsewhere.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

/* What statfs gives as the type of a FUSE mount. The kernel's headers name it only since 5.17. */
#define FUSE_TYPE 0x65735546

/* Callers may use these, but only this module sets or closes them. */
struct location {
    int directory; /* O_PATH */
    int control;   /* O_PATH */
    dev_t device;
    bool is_shared; /* The mount has share=. */
    ino_t inode;    /* of `directory` */
};

/* Returns 0 or a negative errno, which is -EXDEV for a directory that is not on ttlfs. */
int location_try_open(struct location *location, const char *path);

/* Reports an error from location_try_open, and returns -1. */
int location_explain(const char *path, int error);

/* Opens `path`, or the default mount if that is null. Returns 0, or -1 after a report. */
int location_open(struct location *location, const char *path);

/*
 * Makes a subdirectory unless it exists, and moves the location into it. Returns 0 or a negative
 * errno. It never follows a link or leaves the mount.
 */
int location_make_and_enter(struct location *location, const char *name);

/* Whether a negative errno says that a file or a directory above it is not there, or no longer. */
static inline bool error_means_gone(int error)
{
    return error == -ENOENT || error == -ESTALE;
}

#define ROOT_INODE 1

#define ROOT_LINK_SIZE 64

/* Gives a path through /proc to the mount's root, which is good until the location is closed. */
void location_root_link(const struct location *location, char link[static ROOT_LINK_SIZE]);

void location_close(const struct location *location);
