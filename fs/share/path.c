#include "fs/share/path.h"

#include <errno.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

bool name_is_private(const char *name)
{
    if (strncmp(name, RUN_HOME, strlen(RUN_HOME)) != 0)
        return false;
    const char *user = name + strlen(RUN_HOME);
    return *user && user[strspn(user, "0123456789")] == '\0';
}

static bool is_shared_name(const char *name, bool is_in_root)
{
    return *name && strlen(name) <= NAME_MAX && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
           !name_is_private(name) && !(is_in_root && strcmp(name, CONTROL_NAME) == 0);
}

static bool is_shared_path(const char *path)
{
    char copy[PATH_MAX];
    char *rest = memcpy(copy, path, strlen(path) + 1);

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (!is_shared_name(name, name == copy))
            return false;
    }
    return true;
}

enum key_kind path_from_key(const char *prefix, const char *key, size_t length,
                            char path[static PATH_MAX])
{
    const size_t prefix_length = strlen(prefix);

    if (length <= prefix_length || memcmp(key, prefix, prefix_length) != 0)
        return KEY_FOREIGN;
    const bool is_marker = key[length - 1] == '/';
    const size_t path_length = length - prefix_length - is_marker;
    if (path_length >= PATH_MAX || memchr(key, '\0', length))
        return KEY_FOREIGN;

    *(char *)mempcpy(path, key + prefix_length, path_length) = '\0';
    if (path_length > 0 && !is_shared_path(path))
        return KEY_FOREIGN;
    return is_marker ? KEY_OF_DIRECTORY : KEY_OF_FILE;
}

int path_append(char path[static PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    const size_t name_length = strlen(name);

    if (name_length > NAME_MAX || length + 1 + name_length >= PATH_MAX)
        return -ENAMETOOLONG;
    if (length > 0)
        path[length++] = '/';
    memcpy(path + length, name, name_length + 1);
    return 0;
}

bool path_is_within(const char *path, const char *directory)
{
    const size_t length = strlen(directory);

    return length == 0 ||
           (strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0'));
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

uint64_t path_hash(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}
