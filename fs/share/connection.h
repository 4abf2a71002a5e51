/*
 * One connection to the server, which never blocks. hiredis formats the commands and parses the
 * replies, and an OpenSSL BIO carries them, with TLS or without. Nothing here needs the lock.
 */
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/bio.h>
#include <stdbool.h>

#include "fs/share/command.h"

/* All zeros is a connection that is closed. */
struct connection {
    BIO *stream;
    int socket;
    redisReader *reader;
    size_t reply_bytes; /* read since the last whole reply */
    char *output;
    size_t output_length, output_sent, output_capacity;
    const char *fault; /* why it can no longer be used; or null */
};

/* Takes over a socket that does not block. After a failure there is a fault, and it must be closed.
 */
void connection_open(struct connection *connection, int socket);
void connection_close(struct connection *connection);

/* Adds to the output. */
void connection_queue(struct connection *connection, const struct command *command);

/* Sends what it can, and returns whether any output is left. */
bool connection_flush(struct connection *connection);

/* Reads once, and only so much that parsing it is quick. Returns whether anything came. */
bool connection_receive(struct connection *connection);

/* The next whole reply, for the caller to free with freeReplyObject; or null. */
redisReply *connection_next_reply(struct connection *connection);

/* Records the fault that a failed call of the BIO met, unless the call is only to be retried. */
void connection_note_failure(struct connection *connection);

/* Replies are other people's data. These accept null, and are false of any other shape. */
bool reply_is(const redisReply *reply, int type);
bool reply_is_text(const redisReply *reply, const char *text);

/* An element of an array, or null if there is none. */
const redisReply *reply_element(const redisReply *reply, size_t index);

/* The negative errno that a reply stands for, or 0. Our scripts name theirs in a status. */
int reply_errno(const redisReply *reply);
