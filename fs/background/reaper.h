/*
 * The background thread. It removes dead keys, applies slow changes of settings, and gives freed
 * memory back to the system, all in slices short enough that no request notices.
 */
#pragma once

#include <pthread.h>

#include "fs/libfuse.h"

struct reaper {
    pthread_t thread;
    int timer;
    int64_t wake_ns;  /* what the timer is set to */
    int64_t round_ns; /* when the next round of sampling is due */
    bool is_sampling; /* This round is still finding dead keys. */
    bool is_purging;  /* It removes every dead key now, whatever the mode. */
    bool stopping;
};

/* Returns 0, or -1 after a report. */
int reaper_start(struct fs *fs);
void reaper_stop(struct fs *fs);

/* Wakes the reaper sooner if what was just done calls for it. */
void reaper_reschedule(struct fs *fs);

/* After a change of settings: a higher hz= takes effect without waiting out the old period. */
void reaper_retime(struct fs *fs);

/* Has it remove all the keys that are dead, even under expiry=lazy. */
void reaper_purge(struct fs *fs);
