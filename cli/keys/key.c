#include "cli/keys/key.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report.h"
#include "common/util.h"

int key_open(struct key *key, const char *path)
{
    const char *slash = strrchr(path, '/');
    char directory[PATH_MAX] = ".";

    key->path = path;
    key->name = slash ? slash + 1 : path;
    if (*key->name == '\0' || strcmp(key->name, ".") == 0 || strcmp(key->name, "..") == 0)
        return report("'%s' does not name a file", path);
    if (slash && slash - path >= PATH_MAX)
        return report("%s: %s", path, strerror(ENAMETOOLONG));
    if (slash)
        snprintf(directory, sizeof directory, "%.*s", (int)MAX(slash - path, 1), path);
    const int error = location_try_open(&key->location, directory);
    if (error == -EXDEV)
        return report("%s is not on a ttlfs mount; 'ttlfs dir' prints the path of yours", path);
    return error ? location_explain(directory, error) : 0;
}

int key_explain(const struct key *key, int error)
{
    return report("%s: %s", key->path, strerror(-error));
}

/* Whether the bytes are `text`, followed by nothing, a newline, or a CRLF. */
static bool is_line(const char *bytes, size_t count, const char *text)
{
    const size_t length = strlen(text);

    if (count < length || memcmp(bytes, text, length) != 0)
        return false;
    const size_t rest = count - length;
    return rest <= 2 && memcmp(bytes + length, &"\r\n"[2 - rest], rest) == 0;
}

/* Returns 1 if the file holds the line `text`, 0 if not, or a negative errno. */
static int compare(int file, const char *text)
{
    /* One byte more than the longest match shows whether the value goes on. */
    const size_t capacity = strlen(text) + strlen("\r\n") + 1;
    char *value = malloc(capacity);
    if (!value)
        return -ENOMEM;

    const ssize_t count = read(file, value, capacity);
    const int result = count < 0 ? -errno : is_line(value, (size_t)count, text);
    free(value);
    return result;
}

int key_has_value(const struct key *key, const char *text)
{
    const int file = openat(key->location.directory, key->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? 0 : key_explain(key, -errno);

    const int result = compare(file, text);
    close(file);
    return result < 0 ? key_explain(key, result) : result;
}
