/*
 * Whatever a server sends is parsed within bounds. A key in it is foreign, or gives a path that
 * stays inside the mount and leads back to that key. The same bytes are tried as a key, and as a
 * URL.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "common/text/parse.h"
#include "fs/share/connection.h"
#include "fs/share/path.h"
#include "tests/fuzz/fuzz.h"

static void check_key(const char *prefix, const char *key, size_t length)
{
    char path[PATH_MAX];
    char framed[PATH_MAX + 2];
    const enum key_kind kind = path_from_key(prefix, key, length, path);

    if (kind == KEY_FOREIGN)
        return;
    snprintf(framed, sizeof framed, "/%s/", path);
    assert(strlen(prefix) + strlen(path) + (kind == KEY_OF_DIRECTORY) == length);
    assert(memcmp(key + strlen(prefix), path, strlen(path)) == 0);
    assert(*path ? !strstr(framed, "//") : kind == KEY_OF_DIRECTORY);
    assert(!strstr(framed, "/../") && !strstr(framed, "/./"));
    assert(strstr(framed, "/" CONTROL_NAME "/") != framed);
    assert(strlen(path_base_name(path)) <= NAME_MAX);
}

static void check_reply(const redisReply *reply)
{
    const int error = reply_errno(reply);

    assert(error <= 0 && (error < 0 || !reply_is(reply, REDIS_REPLY_ERROR)));
    if (reply_is(reply, REDIS_REPLY_STRING)) {
        check_key("t:", reply->str, (size_t)reply->len);
        (void)parse_duration(reply->str, &(int64_t){0});
    }
    for (size_t i = 0; reply_element(reply, i); i++)
        check_reply(reply_element(reply, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    struct connection connection;
    struct address address;
    int ends[2];

    if (!address_parse(text, &address))
        assert(!*address.host != !*address.socket_path && !strchr(address.user, ':'));
    free(text);
    check_key("", (const char *)data, size);

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 ||
        write(ends[1], data, size) != (ssize_t)size || close(ends[1]) != 0)
        abort();
    connection_open(&connection, ends[0]);
    while (connection_receive(&connection)) {
        for (redisReply *reply; (reply = connection_next_reply(&connection));
             freeReplyObject(reply))
            check_reply(reply);
    }
    assert(connection.fault);
    connection_close(&connection);
    return 0;
}
