#include "fs/share/connection.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>

#include "common/allocator.h"
#include "common/util.h"

/* This is more than a TLS record, so no part of one stays behind in OpenSSL, unseen by poll. */
#define READ_BYTES 65536

/*
 * These bound what a reply can make hiredis allocate. The longest is an invalidation, which names
 * all the keys that changed in one turn of the server: tens of thousands, when many expire
 * together.
 */
#define MOST_REPLY_BYTES (6 * 1024 * 1024)
#define MOST_ELEMENTS    (MOST_REPLY_BYTES / 16)
#define MOST_DEPTH       7

#define OUT_OF_MEMORY "out of memory"

#if HIREDIS_MAJOR >= 1
typedef size_t element_count;
#else
typedef int element_count;
#endif

static redisReplyObjectFunctions bounded_functions;
static void *(*create_any_array)(const redisReadTask *task, element_count elements);

static void *create_bounded_array(const redisReadTask *task, element_count elements)
{
    int depth = 0;

    for (const redisReadTask *outer = task->parent; outer; outer = outer->parent)
        depth++;
    return elements > MOST_ELEMENTS || depth > MOST_DEPTH ? NULL : create_any_array(task, elements);
}

/* hiredis allocates an array as soon as it is told the length, however large that is. */
static void bound_arrays(redisReader *reader)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    if (pthread_mutex_lock(&lock) != 0)
        abort();
    if (!create_any_array) {
        bounded_functions = *reader->fn;
        create_any_array = bounded_functions.createArray;
        bounded_functions.createArray = create_bounded_array;
    }
    if (pthread_mutex_unlock(&lock) != 0)
        abort();
    reader->fn = &bounded_functions;
}

void connection_open(struct connection *connection, int socket)
{
    *connection = (struct connection){
        .stream = BIO_new_socket(socket, BIO_CLOSE),
        .socket = socket,
        .reader = redisReaderCreate(),
    };
    if (!connection->stream)
        BIO_closesocket(socket);
    if (connection->stream && connection->reader)
        bound_arrays(connection->reader);
    else
        connection->fault = OUT_OF_MEMORY;
}

void connection_close(struct connection *connection)
{
    BIO_free_all(connection->stream);
    if (connection->reader)
        redisReaderFree(connection->reader);
    free_wiped(connection->output);
    *connection = (struct connection){0};
    ERR_clear_error();
}

static bool make_room(struct connection *connection, size_t bytes)
{
    const size_t unsent = connection->output_length - connection->output_sent;

    if (connection->output_length + bytes <= connection->output_capacity)
        return true;
    const size_t capacity = MAX(2 * (unsent + bytes), READ_BYTES);
    char *output = malloc(capacity);
    if (!output)
        return false;
    if (unsent > 0)
        memcpy(output, connection->output + connection->output_sent, unsent);
    free_wiped(connection->output);
    connection->output = output;
    connection->output_capacity = capacity;
    connection->output_length = unsent;
    connection->output_sent = 0;
    return true;
}

void connection_queue(struct connection *connection, const struct command *command)
{
    char *text = NULL;
    const long long length = redisFormatCommandArgv(
        &text, command->count, (const char **)command->words, command->lengths);

    if (length < 0) {
        connection->fault = OUT_OF_MEMORY;
        return;
    }
    if (make_room(connection, (size_t)length)) {
        memcpy(connection->output + connection->output_length, text, (size_t)length);
        connection->output_length += (size_t)length;
    } else {
        connection->fault = OUT_OF_MEMORY;
    }
    explicit_bzero(text, (size_t)length);
    redisFreeCommand(text);
}

void connection_note_failure(struct connection *connection)
{
    const int error = errno;

    if (BIO_should_retry(connection->stream))
        return;
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (reason)
        connection->fault = reason;
    else
        connection->fault = error ? strerror(error) : "the server closed the connection";
    ERR_clear_error();
}

bool connection_flush(struct connection *connection)
{
    while (!connection->fault && connection->output_sent < connection->output_length) {
        char *const unsent = connection->output + connection->output_sent;
        size_t sent;

        errno = 0;
        if (!BIO_write_ex(connection->stream, unsent,
                          connection->output_length - connection->output_sent, &sent)) {
            connection_note_failure(connection);
            return !connection->fault;
        }
        explicit_bzero(unsent, sent);
        connection->output_sent += sent;
    }
    connection->output_length = connection->output_sent = 0;
    return false;
}

bool connection_receive(struct connection *connection)
{
    char bytes[READ_BYTES];
    size_t count;

    if (connection->fault)
        return false;
    errno = 0;
    if (!BIO_read_ex(connection->stream, bytes, sizeof bytes, &count)) {
        connection_note_failure(connection);
        return false;
    }
    connection->reply_bytes += count;
    if (connection->reply_bytes > MOST_REPLY_BYTES)
        connection->fault = "the server sent too large a reply";
    else if (redisReaderFeed(connection->reader, bytes, count) != REDIS_OK)
        connection->fault = OUT_OF_MEMORY;
    explicit_bzero(bytes, count);
    return !connection->fault;
}

redisReply *connection_next_reply(struct connection *connection)
{
    void *reply = NULL;

    if (!connection->fault && redisReaderGetReply(connection->reader, &reply) != REDIS_OK)
        connection->fault = "the server sent a reply that is malformed or too large";
    if (reply)
        connection->reply_bytes = 0;
    return reply;
}

bool reply_is(const redisReply *reply, int type)
{
    return reply && reply->type == type;
}

bool reply_is_text(const redisReply *reply, const char *text)
{
    return (reply_is(reply, REDIS_REPLY_STRING) || reply_is(reply, REDIS_REPLY_STATUS)) &&
           (size_t)reply->len == strlen(text) && strcmp(reply->str, text) == 0;
}

const redisReply *reply_element(const redisReply *reply, size_t index)
{
    return reply_is(reply, REDIS_REPLY_ARRAY) && index < reply->elements ? reply->element[index]
                                                                         : NULL;
}

int reply_errno(const redisReply *reply)
{
#define NAMED(error)                                                                               \
    {                                                                                              \
#error, error                                                                              \
    }
    static const struct {
        const char *text;
        int error;
    } statuses[] = {NAMED(EEXIST),    NAMED(ENOENT),     NAMED(ENODATA), NAMED(EISDIR),
                    NAMED(ECANCELED), NAMED(EDOM),       NAMED(EBUSY),   NAMED(ENOLCK),
                    NAMED(ENOSPC),    NAMED(EMEDIUMTYPE)},
      errors[] = {
          {"OOM ", ENOSPC},         {"READONLY ", EROFS},     {"NOPERM ", EACCES},
          {"can't access", EACCES}, {"ACL failure", EACCES},  {"maximum allowed size", EFBIG},
          {"overflow", EOVERFLOW},  {"not an integer", EDOM}, {"WRONGTYPE ", EMEDIUMTYPE}};
#undef NAMED

    if (reply_is(reply, REDIS_REPLY_STATUS)) {
        for (size_t i = 0; i < COUNT_OF(statuses); i++) {
            if (reply_is_text(reply, statuses[i].text))
                return -statuses[i].error;
        }
    }
    if (!reply_is(reply, REDIS_REPLY_ERROR))
        return 0;
    /* An error that a script meets comes with other words around it. */
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (strstr(reply->str, errors[i].text))
            return -errors[i].error;
    }
    return -EIO;
}
