/*
 * Keeping other ttlfs commands off a key. Programs that use the file directly are not kept off. On
 * a share= mount the lock to compute holds across hosts, and changes go through server.h and need
 * none.
 */
#pragma once

#include "cli/keys/key.h"

/* A key has one lock for each purpose, and neither excludes the other. */
enum lock_purpose {
    LOCK_TO_CHANGE,  /* for the moment of reading, replacing or removing it */
    LOCK_TO_COMPUTE, /* for as long as a program runs to make its value */
};

/* Its fields are private. */
struct key_lock {
    int own_file;    /* or -1 */
    int shared_file; /* or -1 */
};

/* Waits for the lock, which lasts until key_unlock or exit. Returns 0 or a negative errno. */
int key_lock(struct key_lock *lock, const struct key *key, enum lock_purpose purpose);

void key_unlock(const struct key_lock *lock);
