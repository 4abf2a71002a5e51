#include "cli/keys/key.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/report.h"
#include "common/util.h"

/* Returns the start of the name before `name` in `path`, or null if there is none. */
static const char *previous_name(const char *path, const char *name)
{
    while (name > path && name[-1] == '/')
        name--;
    if (name == path)
        return NULL;
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

static const char *next_name(const char *name)
{
    name = strchrnul(name, '/');
    return name + strspn(name, "/");
}

/*
 * Opens the deepest directory of the path that exists, and sets `rest`. Returns 0 or a negative
 * errno, and leaves the path that it tried last in `directory`.
 */
static int open_nearest(struct key *key, char directory[static PATH_MAX])
{
    for (key->rest = key->name;;) {
        const int length = (int)(key->rest - key->path);

        if (length == 0)
            snprintf(directory, PATH_MAX, ".");
        else
            snprintf(directory, PATH_MAX, "%.*s", MAX(length - 1, 1), key->path);
        const int error = location_try_open(&key->location, directory);
        const char *previous = previous_name(key->path, key->rest);
        if (!error_means_gone(error) || !previous)
            return error;
        key->rest = previous;
    }
}

/*
 * Checks the missing part of the path before any of it is made. It must not start with a dangling
 * link, nor have a "..", which could lead off the mount. Returns 0 or a negative errno.
 */
static int check_rest(const struct key *key)
{
    char first[NAME_MAX + 1];
    struct stat status;

    for (const char *name = key->rest; *name; name = next_name(name)) {
        if (strcspn(name, "/") > NAME_MAX)
            return -ENAMETOOLONG;
        if (strncmp(name, "../", strlen("../")) == 0)
            return -ENOENT;
    }
    snprintf(first, sizeof first, "%.*s", (int)strcspn(key->rest, "/"), key->rest);
    if (fstatat(key->location.directory, first, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode))
        return -ENOENT;
    return 0;
}

int key_open(struct key *key, const char *path)
{
    const char *slash = strrchr(path, '/');
    char directory[PATH_MAX];

    key->path = path;
    key->name = slash ? slash + 1 : path;
    if (*key->name == '\0' || strcmp(key->name, ".") == 0 || strcmp(key->name, "..") == 0)
        return report("'%s' does not name a file", path);
    if (slash && slash - path >= PATH_MAX)
        return key_explain(key, -ENAMETOOLONG);

    int error = open_nearest(key, directory);
    if (error == -EXDEV)
        return report("%s is not on a ttlfs mount; 'ttlfs dir' prints the path of yours", path);
    if (error)
        return location_explain(directory, error);
    if (key_has_directory(key))
        return 0;

    error = check_rest(key);
    if (!error)
        return 0;
    key_close(key);
    return key_explain(key, error);
}

int key_reopen(struct key *key)
{
    struct key fresh;

    if (key_open(&fresh, key->path) != 0)
        return -1;
    key_close(key);
    *key = fresh;
    return 0;
}

void key_close(const struct key *key)
{
    location_close(&key->location);
}

bool key_has_directory(const struct key *key)
{
    return key->rest == key->name;
}

int key_make_directory(struct key *key)
{
    for (; !key_has_directory(key); key->rest = next_name(key->rest)) {
        char name[NAME_MAX + 1];

        snprintf(name, sizeof name, "%.*s", (int)strcspn(key->rest, "/"), key->rest);
        const int error = location_make_and_enter(&key->location, name);
        if (error)
            return error;
    }
    return 0;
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

/*
 * Opens the key to read if it is a regular file, and otherwise returns -ENOENT. The open blocks, so
 * that the daemon can make it wait for a writer. It goes through a descriptor that is known to be a
 * regular file, since by name it might meet a FIFO that has just been put there.
 */
static int open_regular(const struct key *key)
{
    const int found = openat(key->location.directory, key->name, O_PATH | O_CLOEXEC);
    struct stat status;
    char link[64];
    int file = -ENOENT;

    if (found < 0)
        return -errno;
    if (fstat(found, &status) == 0 && S_ISREG(status.st_mode)) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", found);
        file = open(link, O_RDONLY | O_CLOEXEC);
        if (file < 0)
            file = -errno;
    }
    close(found);
    return file;
}

/* Opens the key to read its whole value. Returns the descriptor or a negative errno. */
static int open_value(const struct key *key)
{
    int file = open_regular(key);
    if (!error_means_gone(file))
        return file;

    /* It is absent, has just been replaced, or may be a FIFO, on which an open must not block. */
    file = openat(key->location.directory, key->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return file < 0 ? -errno : file;
}

int key_has_value(const struct key *key, const char *text)
{
    const int file = open_value(key);
    if (file < 0)
        return error_means_gone(file) ? 0 : key_explain(key, file);

    const int result = compare(file, text);
    close(file);
    return result < 0 ? key_explain(key, result) : result;
}
