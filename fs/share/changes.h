/*
 * This mount's changes that the server has not confirmed yet, in the order in which it will make
 * them.
 *
 * A request that changes something sends its command and waits. When the server has answered, the
 * request is served again at once, before any later reply is read, and only then changes the local
 * copy. So copies change in the server's order.
 */
#pragma once

#include "fs/share/claims.h"
#include "fs/share/link.h"

struct change {
    struct call call;
    char *path;
    char *former_path; /* that a rename takes the value from, or null */
    uint64_t hash, former_hash;
    size_t bytes; /* of its value */

    /* If set, this updates the copy, in place of making it stale. It may return another error. */
    int (*conclude)(struct fs *fs, struct change *change, int error);
    struct claim *claim; /* It ends with the change, unless the request takes it. */
    bool asks_for_claim;
    uint64_t frozen_id; /* a node that must not be written to meanwhile, or 0 */
    bool is_unsent;
    bool is_overtaken; /* The server has reported a change of the path since this one began. */

    int64_t result; /* the number that the server replied with */
    struct change *prev, *next;
};

struct changes {
    struct change *pending;
    size_t count, bytes, unsent, frozen;
    struct change *answering; /* while the requests that waited for it are served */
};

/*
 * Registers a change, with `size` bytes of zeros for a struct that begins with it. Returns null if
 * memory ran out. It must then be sent with its call, or ended.
 */
struct change *change_new(struct fs *fs, size_t size, const char *path, const char *former_path);
void change_end(struct fs *fs, struct change *change, int error);

/* The `finish` that a change's call starts with. */
void change_finish(struct fs *fs, struct call *call, const redisReply *reply, int error);

void change_set_bytes(struct fs *fs, struct change *change, size_t bytes);
void change_set_unsent(struct fs *fs, struct change *change, bool is_unsent);
void change_freeze(struct fs *fs, struct change *change, const struct node *node);

/*
 * Sends a change of one command, and makes the request wait for it. Returns null, having replied,
 * if memory ran out.
 */
struct change *change_send(fuse_req_t request, const char *path, const struct command *command);

/* The same for a claim. */
void change_send_claim(fuse_req_t request, enum claim_kind kind, const char *path);

/* For a request whose answer is ANSWER_CHANGED, as it is first served with that: its change. */
struct change *change_answered(const struct fs *fs);
struct claim *change_take_claim(const struct fs *fs);

/*
 * These return true if the request may go on, and otherwise have made it wait, or have replied.
 * A change or a listing needs the link, and must come after all earlier changes.
 */
bool changes_admit(fuse_req_t request);
bool changes_admit_fetch(fuse_req_t request, const char *path);

/* A new fill waits while much is pending, so writers cannot outrun the server. */
bool changes_admit_fill(fuse_req_t request);
bool changes_admit_write(fuse_req_t request, const struct node *node);

/* Waits for the last pending change of the path, or of any if that is null, and fails if it does.
 */
bool changes_settle(fuse_req_t request, const char *path);

/* Whether a change of the path is pending, or of one below the directory. */
bool changes_any_of(const struct fs *fs, const char *path);
bool changes_any_within(const struct fs *fs, const char *directory);

/* The server has reported a change of the path, or of all if it is null. */
void changes_note_news(struct fs *fs, const char *path);
