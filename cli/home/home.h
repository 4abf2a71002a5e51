/*
 * A home is the directory that has one user's entries. It has one of two back ends: on a mount the
 * daemon expires, evicts and counts, and in a plain directory the callers do that between them.
 * Functions that return an int give 0 or a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "cli/home/staging.h"
#include "cli/keys/staged.h"
#include "cli/mount/location.h"
#include "cli/run/entry.h"
#include "cli/run/label.h"
#include "common/protocol.h"

struct home;

struct backend {
    /* Creates the file of a new entry, whose name in the staging directory starts with `prefix`. */
    int (*stage)(const struct home *home, const char *prefix, const struct label *label,
                 struct staged *staged);

    /* Gives the finished entry its name. -ENOENT says that its run has been cancelled. */
    int (*publish)(const struct home *home, const struct staged *staged, const char *name,
                   const struct entry *entry);

    /* Reads the label of an entry, staged or not, without using it. */
    int (*read_label)(int directory, const char *name, struct label *label);

    /* Takes note of how a call ended. `entry` is the one that a hit is served from, or null. */
    void (*note)(const struct home *home, struct run_report report, const struct entry *entry);

    bool removes_closed_files; /* from its staging directory */
};

/* Only the back ends set these. */
struct home {
    const struct backend *backend; /* null while it is nowhere */
    int directory;                 /* or -1 if it has not been opened, or is missing */
    bool is_shared;                /* It is on the server of a share= mount. */
    struct staging staging;
    uint64_t size_bytes;      /* that no entry may exceed; known once it is opened for writing */
    struct location location; /* on a mount; otherwise its descriptors are -1 */
    char path[PATH_MAX + 64]; /* for messages */
};

/* Makes it a home that is nowhere, as closing does. */
void home_init(struct home *home);
void home_close(struct home *home);

/* Removes the entry `name` of an open home, if it is there, and cancels its run. */
int home_forget(const struct home *home, const char *name);

/* Does that for each entry whose name starts with `prefix`. */
int home_flush(const struct home *home, const char *prefix);
