/*
 * Handing requests to their handlers, and letting a request wait.
 *
 * No handler blocks. One that cannot answer yet changes nothing, and calls request_wait or
 * request_yield instead of replying. A copy of the kernel's message is kept, and goes to the same
 * handler again later, so a handler has no second half and keeps no pointers meanwhile.
 *
 * All of this runs under the daemon's lock, and only the loop's thread serves.
 */
#pragma once

#include "fs/libfuse.h"

struct fs;

/* What a request does to its file's set-ID bits. */
enum privilege_rule {
    PRIVILEGES_STAY,
    PRIVILEGES_DROP,
    PRIVILEGES_OWNER_DROPS,
};

struct request {
    struct fuse_buf message;
    enum privilege_rule privilege_rule;
    int64_t arrived_ns;
    uint64_t progress; /* the handler's own, which it finds again when it is served again */

    struct request **queue; /* where it goes after its handler, or null if that replied */
    uint64_t channel;
    int64_t until_ns;
    bool is_interrupted;
    struct request *prev, *next;
};

struct requests {
    struct request *current;
    struct request *waiting;
    struct request *woken;      /* They come before any new request. */
    struct request *yielded;    /* They take turns with new requests. */
    struct request *overtaking; /* They may have passed a RELEASE in the kernel. */
    int64_t next_check_ns;      /* of those that are waiting */
    int64_t next_turn_ns;       /* of those that have yielded */
    int64_t longest_wait_ns;
    uint32_t most_background; /* the kernel's limit on requests that nobody waits for */
    uint32_t releases;        /* since the kernel last had nothing for us */
};

void requests_begin(struct requests *requests);

/* Frees those that are left. The kernel fails them when the device is closed. */
void requests_end(struct requests *requests);

/* Serves a message that has just been read, or keeps a copy of it for later. */
void requests_accept(struct fs *fs, struct fuse_buf message);

/*
 * For when the kernel has nothing for us. The first needs no lock, and returns whether any request
 * was put off for that moment; the second serves some of those.
 */
bool requests_note_lull(struct requests *requests);
void requests_catch_up(struct fs *fs);

/* Serves those whose wait is over. Returns when the next one's will be, or NEVER. */
int64_t requests_serve_due(struct fs *fs);

/* Ends the wait of all that wait on the channel. They are served again in their order. */
void requests_wake(struct requests *requests, uint64_t channel);

/*
 * In place of a reply: serve the request again when its channel is woken, and at `until_ns` at the
 * latest. A signal that its caller would not survive, or that it handles, ends it with EINTR.
 */
void request_wait(fuse_req_t request, uint64_t channel, int64_t until_ns);

/* In place of a reply: serve the request again once others have had a turn. */
void request_yield(fuse_req_t request);

/* Replies with one of the store's errors, or yields if that is -EAGAIN. */
void reply_error(fuse_req_t request, int error);
