/*
 * The daemon's link to the server: calls and their replies, news of changes, and noticing when the
 * server has gone.
 *
 * Calls are pipelined on one connection, so the server runs them in the order in which they were
 * sent, and they finish in that order. The request loop does all the I/O, and never blocks. When
 * either connection fails or falls silent, every call fails with EIO, none is sent again, and the
 * link dials until it is back.
 */
#pragma once

#include "fs/libfuse.h"
#include "fs/share/dial.h"

/* One or more commands that are sent together. Its owner embeds it, and keeps it until `finish`. */
struct call {
    /*
     * Is given the last command's reply, or null and the first command's negative errno. It never
     * runs inside a handler, so it may serve requests.
     */
    void (*finish)(struct fs *fs, struct call *call, const redisReply *reply, int error);
    int64_t sent_ns;

    /* The rest is the link's, and starts as zeros. */
    unsigned replies_left;
    int error;
    struct call *prev, *next;
};

struct link {
    struct connection commands, invalidations;
    struct call *calls;
    struct call *barriers; /* those that await a pong among the invalidations */
    uint64_t largest_value;
    int events; /* an epoll descriptor for both connections and the bell */
    int bell;
    bool awaits_room; /* in the socket for commands */

    int64_t heard_ns;   /* when a reply was last read, or a call was made on an idle link */
    int64_t pinged_ns;  /* when the last heartbeat was sent */
    int64_t current_ns; /* All changes made before this have been reported to us. */
    bool has_met_replica;
    struct call heartbeat, pulse; /* one for each connection */

    struct dial *dial;
    int64_t dialled_ns;               /* when the last attempt began */
    int64_t failed_dial_ns;           /* when the last one that failed began */
    bool is_wanted;                   /* A request waits for the next attempt. */
    char fault[CONTROL_ERROR_SIZE];   /* why it is down */
    char refusal[CONTROL_ERROR_SIZE]; /* the last error that the server sent */
};

/* Connects, and waits for that. Returns 0, or -1 after a report. End it either way. */
int link_begin(struct fs *fs);
void link_end(struct fs *fs);

bool link_is_up(const struct fs *fs);

/* Whether a request may use the server. If not, it waits briefly for a new link, or gets EIO. */
bool link_admit(fuse_req_t request);

/* Adds a command to a call, whose commands must be sent one after another. */
void link_send(struct fs *fs, struct call *call, const struct command *command);

/* Sends a command whose reply does not matter. */
void link_tell(struct fs *fs, const struct command *command);

/* Finishes the call once all changes that the server has made so far have been reported to us. */
void link_catch_up(struct fs *fs, struct call *call);

/* Whether any call has not finished. */
bool link_is_busy(const struct fs *fs);

/* Takes in what has come, without waiting. */
void link_receive(struct fs *fs);

/* Goes down if the server has been silent for too long. Call it before serving any request. */
void link_check(struct fs *fs);

/* Sends what is queued, and heartbeats, and dials. Returns when it is next due. */
int64_t link_run_timers(struct fs *fs);

/* The size limit of the server's values, and the last error that it sent. */
uint64_t link_largest_value(const struct fs *fs);
const char *link_refusal(const struct fs *fs);

/* Why the link is down, or null if it is up. */
const char *link_fault(const struct fs *fs);

/* Is readable when link_receive has work. */
int link_descriptor(const struct fs *fs);
