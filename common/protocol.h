/* What the daemon and the command must agree on, since they meet only through the mount. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define TTLFS_VERSION "0.1.0"

/* The attributes that mean something to the store. */
#define ATTRIBUTE_TTL     "user.ttl"
#define ATTRIBUTE_EXPIRES "user.expires"
#define ATTRIBUTE_IDLE    "user.idle"
#define ATTRIBUTE_PIN     "user.pin"
#define ATTRIBUTE_COST    "user.cost"
#define ATTRIBUTE_SIZE    "user.size"
#define ATTRIBUTE_POLICY  "user.policy"
#define ATTRIBUTE_UNIT    "user.unit"

/* Read-only: it reads as "1" while a fill of the file is in progress, and else gives ENODATA. */
#define ATTRIBUTE_FILLING "user.ttlfs.filling"

#define CONTROL_NAME         ".ttlfs"
#define CONTROL_STAGING_NAME "tmp"
#define CONTROL_BUDGETS_NAME "budgets"

/* A staged file whose name ends in this and a directory's inode number uses that one's budget. */
#define STAGED_FOR '@'

/* Empty files for the command to lock: one for all, and this and a uid for each user. */
#define CONTROL_LOCK_NAME "lock"
#define CONTROL_USER_LOCK "lock-"

/* Leads each user to their own, whatever their number is in their namespace. */
#define CONTROL_OWN_LOCK "lock-self"

/* This and a uid names a user's `ttlfs run` results. No other user can take such a name. */
#define RUN_HOME      "ttlfs-run-"
#define RUN_HOME_SIZE 32

/* Under share=, the one home that is on the server, for `ttlfs run --shared`. */
#define SHARED_RUN_HOME RUN_HOME "shared"

static inline void run_home_name(uid_t user, char name[static RUN_HOME_SIZE])
{
    snprintf(name, RUN_HOME_SIZE, RUN_HOME "%u", user);
}

static inline bool is_run_home(const char *name)
{
    return strncmp(name, RUN_HOME, strlen(RUN_HOME)) == 0;
}

enum run_outcome {
    RUN_HIT,
    RUN_MISS,
    RUN_BACKGROUND_FAILURE,
};

struct run_report {
    uint32_t outcome;
    uint32_t saved_ms; /* by a hit */
};

/* On an entry of `ttlfs run`, or a directory that it is sought in: counts the call's outcome. */
#define CONTROL_COUNT_RUN _IOW('t', 0xf6, struct run_report)

#define MOST_EVENT_READERS 64

/* What `persist_error` in `stats` reads while all is well. */
#define CONTROL_NO_ERROR   "none"
#define CONTROL_ERROR_SIZE 160 /* holds whatever else it reads */

/* On any control file: ends every reading of `events`, and returns how many there were. */
#define CONTROL_END_EVENTS _IO('t', 0xf5)

/* On a share= mount, the common lock file has this bit in its mode. */
#define CONTROL_SHARED_MARK S_ISVTX

enum server_action {
    SERVER_REFRESH,        /* The next look at the key is to ask the server. */
    SERVER_INCREMENT,      /* EDOM if it holds no number, or EOVERFLOW */
    SERVER_REMOVE_IF_LINE, /* ECANCELED if it does not hold the line */
    SERVER_TRY_LOCK,       /* until the lock file is closed; EBUSY if somebody has it */

    /* For a staged file: its rename fails with ECANCELED unless the key is there, or holds the
     * line. */
    SERVER_REQUIRE_PRESENT,
    SERVER_REQUIRE_LINE,
};

/* A runner shows progress by the mtime of its lock file, and has stalled after this long without.
 */
#define RUNNER_PATIENCE_MS 1500

struct server_request {
    int64_t number;         /* the step of an increment, which its result replaces */
    int64_t ttl_ns;         /* for a counter that has none, or 0 */
    uint64_t inode;         /* of the key's directory, or of the staged file */
    uint64_t watched_inode; /* or 0. A lock also ends when this staged file goes or stalls. */
    uint64_t action;
    char name[256];
    char line[8192];
};

/* On a lock file of a share= mount. It gives EXDEV for a key that stays on this host. */
#define CONTROL_ASK_SERVER _IOWR('t', 0xf7, struct server_request)

/* Names this process's pid namespace. The `pid` in `stats` means nothing in any other. */
static inline int64_t control_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (int64_t)status.st_ino : 0;
}

/* What became of a name. A rename is CAUSE_RENAMED for the old one and CAUSE_SET for the new. */
enum cause {
    CAUSE_SET,
    CAUSE_DELETED,
    CAUSE_RENAMED,
    CAUSE_EXPIRED,
    CAUSE_EVICTED,
};

extern const char *const cause_names[];

/* The counters in `stats`, declared once: X(name, kind, meaning). Each budget has these. */
#define BUDGET_COUNTERS(X)                                                                         \
    X(size_bytes, gauge, "The size limit")                                                         \
    X(used_bytes, gauge, "Memory held for files, or under disk= the disk")                         \
    X(keys, gauge, "Keys held, dead or alive")                                                     \
    X(keys_with_ttl, gauge, "Keys that have a deadline")                                           \
    X(hits, counter, "Opens of an existing key for reading")                                       \
    X(misses, counter, "Lookups that reached the daemon and found nothing")                        \
    X(run_hits, counter, "Results that ttlfs run replayed")                                        \
    X(run_misses, counter, "Calls of ttlfs run that found no result to replay")                    \
    X(run_saved_ms, counter, "Time that replayed results would have taken to make again")          \
    X(run_background_failures, counter, "Refreshes and warming runs that failed")                  \
    X(expired_lazy, counter, "Dead keys removed on access, or for their room")                     \
    X(expired_active, counter, "Dead keys removed by the background thread")                       \
    X(evicted, counter, "Live keys removed by the policy")                                         \
    X(rejected, counter, "Requests refused for lack of room")

#define STORE_COUNTERS(X)                                                                          \
    BUDGET_COUNTERS(X)                                                                             \
    X(sample_rounds, counter, "Rounds of sampling for dead keys")

/* Only under persist=. */
#define PERSIST_COUNTERS(X)                                                                        \
    X(persist_lag_ms, gauge, "Age of the oldest change that is not committed")                     \
    X(persist_pending, gauge, "Changed files that wait to be written")                             \
    X(persist_commits, counter, "Transactions committed")                                          \
    X(persist_errors, counter, "Attempts to write the database that failed")                       \
    X(persist_last_commit_ms, gauge, "Unix time of the last commit")

/* Only under disk=. */
#define DISK_COUNTERS(X)                                                                           \
    X(memory_bytes, gauge, "The limit on memory")                                                  \
    X(memory_used_bytes, gauge, "Memory held for names, metadata and small values")                \
    X(disk_unwritten_bytes, gauge, "Written data that is still on its way to its file")            \
    X(disk_lost, counter, "Values dropped because their files were missing or damaged")

/* Only under share=. */
#define SHARE_COUNTERS(X)                                                                          \
    X(share_connected, gauge, "1 while the server can be reached")                                 \
    X(share_pending, gauge, "Changes that the server has not confirmed yet")                       \
    X(share_fetches, counter, "Times that the server was asked for a key or a directory")          \
    X(share_scans, counter, "Passes over all the server's keys, for listings")                     \
    X(share_published, counter, "Values that the server has taken")                                \
    X(share_unpublished, counter, "Values that were written, and could not be published")          \
    X(share_disconnects, counter, "Times that the server was lost")

#define X(name, kind, meaning) uint64_t name;
struct counters {
    STORE_COUNTERS(X)
};

struct persist_counters {
    PERSIST_COUNTERS(X)
};

struct disk_counters {
    DISK_COUNTERS(X)
};

struct share_counters {
    SHARE_COUNTERS(X)
};
#undef X
