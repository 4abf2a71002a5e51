/* Making, removing and locking the directories on the way to a mount point or to saved state. */
#pragma once

#include <sys/types.h>

/*
 * Like mkdir -p. Returns how many directories it made, which are the last ones in the path, or -1
 * with errno set, having left none of them.
 */
int directories_make(const char *path, mode_t mode, mode_t parents_mode);

/* Removes the last `count` directories of the path, as far as they are empty. */
void directories_remove(const char *path, int count);

/*
 * Locks an open directory until it is closed. After a few seconds it returns without the lock,
 * since the process that has it may be stuck.
 */
void directory_lock(int directory);

/*
 * Takes the lock under which a mount point is mounted on or removed. The mount point itself may be
 * a dead mount, so the lock is on its parent. Returns a descriptor to close, or -1.
 */
int directory_lock_parent(const char *path);
