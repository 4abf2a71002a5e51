/*
 * Changing a setting on a live mount. A smaller size or a new policy touches every key, so the
 * reaper does it in steps, and the write is answered when that is done.
 */
#pragma once

#include "fs/libfuse.h"
#include "fs/options/options.h"

/* A change that takes the reaper many steps. */
struct slow_change {
    enum {
        STAGE_ABSENT,
        STAGE_RUNNING,
        STAGE_ENDED, /* but the write that began it has not been answered yet */
    } stage;
    int error;
};

struct settings {
    struct slow_change policy, size;
    uint64_t wanted_size_bytes;
};

/* Handles a write to the option's control file, and replies now or later. */
void settings_write(fuse_req_t request, const struct mount_option *option, const char *data,
                    size_t length);

/* For the reaper. A step returns false once there is nothing left to do. */
bool settings_are_changing(const struct fs *fs);
bool settings_step(struct fs *fs);
