/*
 * The daemon's state, and the one lock that guards it.
 *
 * One thread serves requests, the reaper removes dead keys, the inspector looks at the processes
 * that fill files, under persist= the writer saves changes, and under disk= the workers read and
 * write files too. Each has the lock while it works, so every function that takes a `struct fs`
 * runs under it, unless its header says otherwise or it starts or stops a module.
 */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "common/util.h"
#include "fs/background/database.h"
#include "fs/background/memory.h"
#include "fs/background/reaper.h"
#include "fs/background/workers.h"
#include "fs/background/writer.h"
#include "fs/control/events.h"
#include "fs/control/settings.h"
#include "fs/control/snapshot.h"
#include "fs/fills/fills.h"
#include "fs/kernel/device.h"
#include "fs/kernel/lease.h"
#include "fs/kernel/notify.h"
#include "fs/kernel/page_cache.h"
#include "fs/kernel/retry.h"
#include "fs/mount/mount.h"
#include "fs/options/options.h"
#include "fs/request.h"
#include "fs/share/share.h"

struct fs {
    /* What any module may use. */
    struct options options;
    char path[PATH_MAX]; /* of the mount point */
    struct fuse_session *session;
    struct store *store;
    struct instant now; /* when the lock was taken, or the current request was begun */
    pthread_mutex_t lock;
    struct share *share; /* null without share=; only share/ knows what is in it */

    /* Each of these is its own module's, and no other touches it. All zeros is where it starts. */
    struct database database;
    struct device device;
    struct events events;
    struct fills fills;
    struct lease lease;
    struct memory memory;
    struct mount mount;
    struct notify notify;
    struct page_cache page_cache;
    struct reaper reaper;
    struct requests requests;
    struct retry retry;
    struct settings settings;
    struct snapshots snapshots;
    struct workers workers;
    struct writer writer;
};

static inline struct fs *fs_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* Takes the lock, and brings `now` up to date for the daemon and the store. */
void fs_lock(struct fs *fs);
void fs_read_clock(struct fs *fs);

/* Gives the lock up, after waking the readers of new events and the threads that have work. */
void fs_unlock(struct fs *fs);

/* Gives the lock up for long enough that waiting requests get it, and takes it again. */
void fs_yield(struct fs *fs);

/* Gives the lock up until the condition is signalled or the time has passed. */
void fs_wait(struct fs *fs, pthread_cond_t *condition, int64_t timeout_ns);
