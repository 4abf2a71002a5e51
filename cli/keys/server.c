#include "cli/keys/server.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/protocol.h"

static int ask_through(int lock_file, struct server_request *request, const char *name,
                       const char *line)
{
    if (strlen(name) >= sizeof request->name)
        return -ENAMETOOLONG;
    if (strlen(line) >= sizeof request->line)
        return -E2BIG;
    memcpy(request->name, name, strlen(name));
    memcpy(request->line, line, strlen(line));
    return ioctl(lock_file, CONTROL_ASK_SERVER, request) == 0 ? 0 : -errno;
}

/* The daemon checks no modes here. Opening to write fails on a read-only mount, as a change must.
 */
static int ask(const struct key *key, struct server_request *request, const char *line)
{
    if (request->action != SERVER_REFRESH &&
        faccessat(key->location.directory, ".", W_OK, AT_EACCESS) != 0)
        return -errno;
    const int file = openat(key->location.control, CONTROL_OWN_LOCK, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return -errno;

    const int error = ask_through(file, request, key->name, line);
    close(file);
    return error;
}

const char *server_explain(int error)
{
    return error == -E2BIG ? "on a share= mount, --if-value takes less than 8K" : strerror(-error);
}

int server_refresh(const struct key *key)
{
    struct server_request request = {.action = SERVER_REFRESH, .inode = key->location.inode};
    return key->location.is_shared && key_has_directory(key) ? ask(key, &request, "") : 0;
}

int server_increment(const struct key *key, int64_t step, int64_t ttl_ns, int64_t *count)
{
    struct server_request request = {
        .action = SERVER_INCREMENT, .inode = key->location.inode, .number = step, .ttl_ns = ttl_ns};
    const int error = ask(key, &request, "");

    *count = request.number;
    return error;
}

int server_remove_if(const struct key *key, const char *line)
{
    struct server_request request = {.action = SERVER_REMOVE_IF_LINE, .inode = key->location.inode};
    return ask(key, &request, line);
}

int server_require(const struct key *key, int staged_file, const char *line)
{
    struct server_request request = {.action = line ? SERVER_REQUIRE_LINE : SERVER_REQUIRE_PRESENT};
    struct stat status;

    if (fstat(staged_file, &status) != 0)
        return -errno;
    request.inode = status.st_ino;
    return ask(key, &request, line ? line : "");
}

int server_try_lock(const struct location *location, int lock_file, const char *name,
                    ino_t watched_inode)
{
    struct server_request request = {
        .action = SERVER_TRY_LOCK, .inode = location->inode, .watched_inode = watched_inode};
    return ask_through(lock_file, &request, name, "");
}
