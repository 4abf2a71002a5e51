/*
 * Recording a program's output as a new entry, under the entry's lock. Whatever goes wrong is only
 * a warning, and ends the recording, since the program must run all the same.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/keys/staged.h"
#include "cli/mount/location.h"
#include "cli/run/entry.h"
#include "cli/run/home.h"
#include "cli/run/input.h"
#include "cli/run/request.h"

/* Its fields are private. */
struct recording {
    const struct request *request;
    struct entry *entry;
    struct location location;
    struct home home;
    struct staged staged; /* Its file is -1 unless the recording is in progress. */
    int old_entry;        /* or -1 */
    int expiry_file;
    int64_t start_wall_ns;
};

/* Mounts the cache if need be, and takes the entry's lock. Returns 0, or -1 after a warning. */
int recording_open(struct recording *recording, const struct request *request, bool may_wait);

/* Takes over the open entry that is to be replaced, so that the new one does not evict it. */
void recording_keep_old(struct recording *recording, struct entry *old);

/*
 * Begins the new entry in `entry`, which is borrowed, and sets up the program's environment.
 * Returns 0, or -1 after a warning.
 */
int recording_start(struct recording *recording, struct entry *entry);

void recording_append(struct recording *recording, int stream, const char *data, size_t length);

/* Publishes the entry, unless it depends on the input, has expired, or has been cancelled. */
void recording_store(struct recording *recording, int status, enum input_level input);

/* Ends a recording that was started, and releases the lock. A second call does nothing. */
void recording_close(struct recording *recording);
