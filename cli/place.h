/*
 * Where a command works: a directory on a mount, and that mount's control directory.
 * Functions that return -1 have reported why.
 */
#pragma once

#include "cli/cli.h"

struct place {
    int directory; /* O_PATH */
    int control;   /* O_PATH */
    dev_t device;
};

/* $TTLFS_DIR, or the user's own place under /tmp. */
int place_default(char path[static PATH_MAX], bool create_parent);

/* Reports nothing, and sets errno: to EXDEV for a directory that is not on ttlfs. */
bool place_try_open(struct place *place, const char *path);

/* Reports why that failed. */
int place_explain(const char *path);

/* Refuses a directory that is not on ttlfs. A null path is the default mount's. */
int place_open(struct place *place, const char *path);

/* The same, but first mounts the directory if it is missing, empty or a dead mount, or the mount
 * above it if that is down. */
int place_open_or_mount(struct place *place, const char *path);

void place_close(const struct place *place);

/* A key, which need not exist. */
struct key {
    struct place place;
    const char *path; /* borrowed, for messages */
    const char *name; /* within `path` */
    int locks[2];
};

int key_open(struct key *key, const char *path);

/* Other ttlfs commands keep off a key while it is locked for the same purpose. */
enum key_lock {
    LOCK_TO_CHANGE,
    LOCK_TO_COMPUTE,
};

/* Waits for the lock, which lasts until the process ends. The latest can be given up sooner. */
int key_lock(struct key *key, enum key_lock purpose);
void key_unlock(const struct key *key);

/* Returns 1 if the key's value is `text`, with or without a final newline, and 0 if not. */
int key_has_value(const struct key *key, const char *text);

/* A file that is not a key until it is published, and vanishes if it never is. */
struct staged {
    int file;
    char path[NAME_MAX]; /* from the control directory */
};

/* These two return 0, or -1 with errno set and nothing reported. The name is random after `prefix`.
 */
int staged_create(struct staged *staged, const struct place *place, const char *prefix,
                  mode_t mode);
int staged_publish(const struct staged *staged, const struct place *place, int directory,
                   const char *name, bool may_replace);
