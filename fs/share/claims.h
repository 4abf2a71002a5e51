/*
 * A claim is a key on the server that holds this mount's token, and that the mount renews for as
 * long as it needs it. A host that dies stops renewing, and so lets go of all its claims. They
 * reserve the names of files that were opened with O_EXCL, and lock keys that are being computed.
 */
#pragma once

#include "fs/libfuse.h"
#include "fs/share/command.h"
#include "fs/share/path.h"

/* With the time that others take to notice, a dead host's claims are theirs within ten seconds. */
#define CLAIM_LIFETIME_MS 9500

#define TOKEN_SIZE       48
#define SCRATCH_KEY_SIZE (SHARE_PREFIX_SIZE + 16 + TOKEN_SIZE)

enum claim_kind {
    CLAIM_RESERVATION,
    CLAIM_LOCK,
};

struct claim {
    uint64_t handle;     /* for a lock: the open file whose close ends it */
    uint64_t watched_id; /* or 0: the file by which its holder shows progress */
    int64_t renewed_ns;
    struct claim *prev, *next; /* in order of `renewed_ns` */
    char token[TOKEN_SIZE];
    char key[];
};

struct claims {
    struct claim *held;
    uint64_t secret; /* random, to tell this mount from all others */
    uint64_t count;
    int64_t next_watch_ns; /* or 0 */
};

/* Returns 0, or -1 after a report. */
int claims_begin(struct fs *fs);

/* Makes a claim, and the command that asks the server for it. Returns null if memory ran out. */
struct claim *claim_new(struct fs *fs, enum claim_kind kind, const char *path,
                        struct command *command);

/* Gives it up if the server had granted it, and frees it. Null is no claim. */
void claim_end(struct fs *fs, struct claim *claim);

/* Frees one that the server has refused. */
void claim_free(struct fs *fs, struct claim *claim);

/* Makes a granted claim the lock of an open file. */
void claim_keep_as_lock(struct fs *fs, struct claim *claim, uint64_t handle, uint64_t watched_id);

/* Ends the locks whose holders have stalled. Returns when to look again, or NEVER. */
int64_t claims_watch_due(struct fs *fs);

/* Ends the locks of one open file, or of all if `handle` is 0. */
void claims_end_of(struct fs *fs, uint64_t handle);

/* Returns when the next renewal is due, or NEVER. */
int64_t claims_renew_due(struct fs *fs);

/* Names a key that nobody else uses, for a value on its way. It is to live as long as a claim. */
void claims_name_scratch_key(struct fs *fs, char key[static SCRATCH_KEY_SIZE]);
