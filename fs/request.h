/*
 * Handing requests to their handlers, and the one way in which a request waits.
 *
 * No handler blocks. A request that cannot be answered yet is kept, and is served again when its
 * channel is woken or its time comes. A channel is any number that its users agree on, such as an
 * address. If the handler has changed nothing, serving it again means giving it the kernel's
 * message once more, so it has no second half and keeps no pointers meanwhile. If the change is
 * made and only the reply must wait, it means calling a function that the handler named.
 *
 * Any thread may wake a channel, but only the request loop's serves.
 */
#pragma once

#include "fs/libfuse.h"
#include "fs/ops/privileges.h"

struct requests {
    struct kept_request *waiting;
    struct kept_request *woken;      /* They come before any new request. */
    struct kept_request *yielded;    /* They take turns with new requests. */
    struct kept_request *overtaking; /* They may have passed a RELEASE in the kernel. */
    struct kept_request *current;
    int64_t next_check_ns; /* of those that are waiting */
    int64_t next_turn_ns;  /* of those that have yielded */
    int64_t longest_wait_ns;
    uint32_t most_background; /* the kernel's limit on requests that nobody waits for */
    uint32_t releases;        /* how many have come since the device was last empty */
    int bell;
    bool is_ending;
};

/* What a request is told when the server has answered. share/ gives these their meanings. */
struct request_answer {
    int status; /* a negative errno, or 0 if there is no answer */
    uint64_t subject;
};

/* What a request's handler, and whatever that calls, may know and note of it. */
struct request_state {
    enum privilege_rule privilege_rule;
    int64_t arrived_ns;
    int64_t reply_after_ns; /* A reply that reports a change must not be sent before this. */
    uint64_t progress;      /* for the handler to note how far it got; it starts at 0 */

    /* For share/. */
    struct request_answer answer;
    uint32_t attempts;       /* at fetching its key */
    uint32_t levels_fetched; /* of the directories above that */
    bool has_settled;        /* It has waited for earlier changes once. */
};

/* Returns 0, or -1 after a report. */
int requests_begin(struct fs *fs);

/* Sends the replies that are ready or delayed. The kernel fails the rest when the device closes. */
void requests_end(struct fs *fs);

/* How many background requests the kernel is to have under way at once. */
uint32_t requests_most_background(const struct fs *fs);

/* The bell is an eventfd that wakes the loop. It is readable from a ring until it is hushed. */
int requests_bell(const struct fs *fs);
void requests_ring_if_woken(const struct fs *fs);
int requests_hush_bell(const struct fs *fs);

/* Serves a message that has just been read, or keeps a copy of it for later. */
void requests_accept(struct fs *fs, struct fuse_buf message);

/*
 * For when the device is empty. requests_note_lull needs no lock, and returns whether any request
 * is yielded or overtaking. requests_catch_up then wakes the overtaking ones, and serves one that
 * yielded.
 */
bool requests_note_lull(struct fs *fs);
void requests_catch_up(struct fs *fs);

bool requests_have_yielded(const struct fs *fs);

/* Serves those whose wait is over. Returns when the next one's will be, or NEVER. */
int64_t requests_serve_due(struct fs *fs);

/* The same time, without serving any. It has passed if some have been woken. */
int64_t requests_next_due(const struct fs *fs);

/* Ends the wait of all that wait on the channel. They are served again in their order. */
void requests_wake(struct fs *fs, uint64_t channel);

/* The same, and they are given the answer. */
void requests_answer(struct fs *fs, uint64_t channel, struct request_answer answer);

/* The state of the request that is being served, or null if none is. */
struct request_state *request_state(const struct fs *fs);

/*
 * In place of a reply: serve the request again when its channel is woken, and at `until_ns` at the
 * latest. A signal that its caller would not survive, or that it handles, ends it with EINTR.
 */
void request_wait(fuse_req_t request, uint64_t channel, int64_t until_ns);

/* The same, but as on a disk, no signal cuts this short. */
void request_await(fuse_req_t request, uint64_t channel, int64_t until_ns);

/* In place of a reply: serve the request again once others have had a turn. */
void request_yield(fuse_req_t request);

/* Replies, or delays the request again. */
typedef void request_finisher(fuse_req_t request, const void *context);

/*
 * In place of a reply, for a change that has been made: calls `finish` with a copy of `context`
 * when the channel is woken or at `until_ns`. As on a disk, no signal cuts this short. Returns
 * false, and leaves it to the caller to reply, if memory ran out or the daemon is ending.
 */
bool request_delay(fuse_req_t request, uint64_t channel, int64_t until_ns, request_finisher *finish,
                   const void *context, size_t context_bytes);
