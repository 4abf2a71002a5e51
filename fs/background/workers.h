/*
 * The threads that run the disk's jobs, under disk=. They give up the lock for all their I/O, so a
 * slow disk delays only the requests that wait for them. Without disk= none of this does anything.
 */
#pragma once

#include <pthread.h>

#include "fs/libfuse.h"
#include "store/disk/client.h"

#define WORKER_COUNT 6

struct worker {
    struct fs *fs;
    enum disk_work work;
    pthread_t thread;
    pthread_cond_t wake;
    int64_t wake_ns; /* until when it sleeps, or 0 if it is awake */
};

struct workers {
    struct worker each[WORKER_COUNT];
    size_t started;
    bool stopping;
    int removal_error;       /* the last that was logged */
    pthread_cond_t progress; /* A job has been finished. */
};

/* Returns 0, or -1 after a report. Stopping first answers the reads that are under way. */
int workers_start(struct fs *fs);
void workers_stop(struct fs *fs);

/* Wakes a worker if what was just done has left it a job. */
void workers_rouse(struct fs *fs);

/* In place of a reply, after -EAGAIN with disk_is_awaited: serves the request again after a job. */
void workers_await(fuse_req_t request);

/*
 * After a round's last gathering: gets the files that it names onto the disk, and gives up the lock
 * meanwhile. If that fails, so must the round. Settle it either way.
 */
int workers_sync(struct fs *fs);
void workers_settle(struct fs *fs, int error);

/* After the last round: removes the files that the index does not name. */
void workers_clear_up(struct fs *fs);
