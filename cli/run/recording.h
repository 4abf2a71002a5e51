/*
 * Recording a program's output as a new entry, under the entry's lock. Whatever goes wrong is only
 * a warning, and ends the recording, since the program must run all the same.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/home/home.h"
#include "cli/keys/staged.h"
#include "cli/run/entry.h"
#include "cli/run/input.h"
#include "cli/run/lock.h"
#include "cli/run/request.h"
#include "common/clock.h"

/* Its fields are private. */
struct recording {
    const struct request *request;
    struct home *home;
    struct entry *entry;
    struct staged staged; /* Its file is -1 unless the recording is in progress. */
    int old_entry;        /* or -1 */
    int expiry_file;
    struct input_file input_file;
    struct instant start;
};

/*
 * Makes the home if need be, and takes the entry's lock. Returns 0, -EAGAIN if it gave the lock up,
 * or -1 after a warning. Whatever the result, call recording_close before the home is closed.
 */
int recording_open(struct recording *recording, struct home *home, const struct request *request,
                   enum lock_manner manner);

/* Takes over the open entry that is to be replaced, so that the new one does not evict it. */
void recording_keep_old(struct recording *recording, const struct entry *old);

/*
 * Begins the new entry in `entry`, which is borrowed, and sets up the program's environment.
 * Returns 0, or -1 after a warning.
 */
int recording_start(struct recording *recording, struct entry *entry);

void recording_append(struct recording *recording, int stream, const char *data, size_t length);

/*
 * Publishes the entry, unless it may be wrong for its key, has expired, or has been cancelled or
 * overtaken. Returns 0, or -1 if there has been a warning.
 */
int recording_store(struct recording *recording, int status, enum input_level input);

/* Drops what has not been published, and releases the lock. A second call does nothing. */
void recording_close(struct recording *recording);
