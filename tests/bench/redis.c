/* Keys in Redis, through hiredis. One command at a time, as with files: no pipelining. */
#include <hiredis/hiredis.h>
#include <stdarg.h>

#include "tests/bench/bench.h"

static void redis_connect(struct client *client)
{
    client->redis = client->peer->port ? redisConnect("127.0.0.1", client->peer->port)
                                       : redisConnectUnix(client->peer->path);
    CHECK(client->redis && !client->redis->err);
    client->redis->reader->maxbuf = 0; /* Keep the buffer between large replies. */

    for (bool is_loading = client->peer->persists; is_loading;) {
        redisReply *reply = redisCommand(client->redis, "DBSIZE");
        VERIFY(reply);
        is_loading = reply->type == REDIS_REPLY_ERROR;
        freeReplyObject(reply);
        sleep_s(is_loading ? 0.005 : 0);
    }
}

static void redis_disconnect(struct client *client)
{
    redisFree(client->redis);
}

static redisReply *checked(const struct client *client, redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        errx(1, "Redis: %s", reply ? reply->str : client->redis->errstr);
    return reply;
}

/* Runs a command whose reply is a number, or only says that it worked. */
static long long command(const struct client *client, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    redisReply *reply = checked(client, redisvCommand(client->redis, format, arguments));
    va_end(arguments);
    const long long number = reply->integer;
    freeReplyObject(reply);
    return number;
}

static void redis_put(const struct client *client, const char *name, const char *value, bool append)
{
    const char *set = client->peer->expiring ? "SET %s %b EX 86400" : "SET %s %b";

    VERIFY(client->value_bytes <= CHUNK_BYTES);
    command(client, append ? "APPEND %s %b" : set, name, value, client->value_bytes);
}

static bool redis_get(const struct client *client, const char *name, const char *expected)
{
    redisReply *reply = checked(client, redisCommand(client->redis, "GET %s", name));
    const bool found = reply->type != REDIS_REPLY_NIL;

    if (found) {
        VERIFY(reply->len == client->value_bytes);
        VERIFY(client_matches(client, reply->str, expected, reply->len));
    }
    freeReplyObject(reply);
    return found;
}

static ssize_t redis_size(const struct client *client, const char *name)
{
    return command(client, "STRLEN %s", name);
}

static void redis_expire(const struct client *client, const char *name)
{
    VERIFY(command(client, "PEXPIREAT %s %lld", name, llround(client->deadline_s * 1e3)) == 1);
}

static double redis_deadline_s(const struct client *client, const char *name)
{
    return date_s() + (double)command(client, "TTL %s", name);
}

static void redis_rename(const struct client *client, const char *name, const char *new_name)
{
    command(client, "RENAME %s %s", name, new_name);
}

static void redis_remove(const struct client *client, const char *name)
{
    VERIFY(command(client, "DEL %s", name) == 1);
}

static size_t redis_count(const struct client *client, enum counter counter)
{
    static const char *const names[] = {[USED_BYTES] = "used_memory:", [EVICTED] = "evicted_keys:"};

    if (counter == KEYS)
        return (size_t)command(client, "DBSIZE");
    redisReply *reply = checked(client, redisCommand(client->redis, "INFO"));
    const size_t count = field_of(fmemopen(reply->str, reply->len, "r"), names[counter]);
    freeReplyObject(reply);
    return count;
}

const struct protocol redis_protocol = {
    .connect = redis_connect,
    .disconnect = redis_disconnect,
    .put = redis_put,
    .get = redis_get,
    .size = redis_size,
    .expire = redis_expire,
    .deadline_s = redis_deadline_s,
    .rename = redis_rename,
    .remove = redis_remove,
    .count = redis_count,
};
