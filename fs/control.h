/* The control directory as its users see it: the daemon and the command share this. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define CONTROL_NAME         ".ttlfs"
#define CONTROL_STAGING_NAME "tmp"

/* Empty files for the command to lock: one for all, and this and a uid for each user. */
#define CONTROL_LOCK_NAME "lock"
#define CONTROL_USER_LOCK "lock-"

/* Leads each user to their own, whatever their number is in their namespace. */
#define CONTROL_OWN_LOCK "lock-self"

/* This and a uid names a user's `ttlfs run` results. No other user can take such a name. */
#define RUN_HOME "ttlfs-run-"

#define MOST_EVENT_READERS 64

/* What `persist_error` in `stats` reads while all is well. */
#define CONTROL_NO_ERROR   "none"
#define CONTROL_ERROR_SIZE 160 /* holds whatever else it reads */

/* On any control file: ends every reading of `events`, and returns how many there were. */
#define CONTROL_END_EVENTS _IO('t', 0xf5)

/* Names this process's pid namespace. The `pid` in `stats` means nothing in any other. */
static inline int64_t control_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (int64_t)status.st_ino : 0;
}
