/* Keys as files. A client holds the directory open, as one of Redis holds its connection. */
#include <sys/stat.h>
#include <sys/xattr.h>

#include "tests/bench/bench.h"

static void files_connect(struct client *client)
{
    client->directory = open(client->peer->path, O_PATH | O_CLOEXEC);
    CHECK(client->directory >= 0);
    client->buffer = allocate(1, CHUNK_BYTES);
}

static void files_disconnect(struct client *client)
{
    CHECK(close(client->directory) == 0);
    free(client->buffer);
}

static void files_put(const struct client *client, const char *name, const char *value, bool append)
{
    const int flags = O_WRONLY | O_CREAT | (append ? O_APPEND : O_TRUNC);
    const int fd = openat(client->directory, name, flags, 0600);

    CHECK(fd >= 0);
    for (size_t done = 0; done < client->value_bytes; done += CHUNK_BYTES) {
        const size_t length = MIN(client->value_bytes - done, CHUNK_BYTES);
        CHECK(write(fd, value, length) == (ssize_t)length);
    }
    CHECK(close(fd) == 0);
}

static bool files_get(const struct client *client, const char *name, const char *expected)
{
    const int fd = openat(client->directory, name, O_RDONLY);
    size_t total = 0;
    ssize_t got;

    if (fd < 0) {
        CHECK(errno == ENOENT);
        return false;
    }
    do {
        got = read(fd, client->buffer, CHUNK_BYTES);
        CHECK(got >= 0);
        VERIFY(client_matches(client, client->buffer, expected, (size_t)got));
        total += (size_t)got;
    } while ((size_t)got == CHUNK_BYTES);
    VERIFY(total == client->value_bytes);
    CHECK(close(fd) == 0);
    return true;
}

static ssize_t files_size(const struct client *client, const char *name)
{
    struct stat status;

    CHECK(fstatat(client->directory, name, &status, 0) == 0);
    return status.st_size;
}

static void files_expire(const struct client *client, const char *name)
{
    char path[64];
    char date[32];

    FORMAT(path, "%s/%s", client->peer->path, name);
    FORMAT(date, "@%.6f", client->deadline_s);
    CHECK(setxattr(path, "user.expires", date, strlen(date), 0) == 0);
}

static double files_deadline_s(const struct client *client, const char *name)
{
    char path[64];
    char left[32] = "";

    FORMAT(path, "%s/%s", client->peer->path, name);
    CHECK(getxattr(path, "user.ttl", left, sizeof left - 1) > 0);
    return date_s() + strtod(left, NULL);
}

static void files_rename(const struct client *client, const char *name, const char *new_name)
{
    CHECK(renameat(client->directory, name, client->directory, new_name) == 0);
}

static void files_remove(const struct client *client, const char *name)
{
    CHECK(unlinkat(client->directory, name, 0) == 0);
}

static size_t files_count(const struct client *client, enum counter counter)
{
    static const char *const names[] = {
        [KEYS] = "keys ", [USED_BYTES] = "used_bytes ", [EVICTED] = "evicted "};
    const int fd = openat(client->directory, ".ttlfs/stats", O_RDONLY);

    CHECK(fd >= 0);
    return field_of(fdopen(fd, "r"), names[counter]);
}

const struct protocol files_protocol = {
    .connect = files_connect,
    .disconnect = files_disconnect,
    .put = files_put,
    .get = files_get,
    .size = files_size,
    .expire = files_expire,
    .deadline_s = files_deadline_s,
    .rename = files_rename,
    .remove = files_remove,
    .count = files_count,
};
