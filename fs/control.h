/* The control directory as its users see it: the daemon and the command share this. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define CONTROL_NAME         ".ttlfs"
#define CONTROL_STAGING_NAME "tmp"

/* An empty file. The command locks one byte of it for each key that it changes. */
#define CONTROL_LOCK_NAME "lock"

/* What `persist_error` in `stats` reads while all is well. */
#define CONTROL_NO_ERROR "none"

/* On any control file: ends every reading of `events`, and returns how many there were. */
#define CONTROL_END_EVENTS _IO('t', 0xf5)

/* Names this process's pid namespace. The `pid` in `stats` means nothing in any other. */
static inline int64_t control_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (int64_t)status.st_ino : 0;
}
