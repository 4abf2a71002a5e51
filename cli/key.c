/* One key: finding it, comparing it, and replacing it in one step. */
#include <inttypes.h>
#include <sys/random.h>

#include "cli/place.h"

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
    if (place_try_open(&key->place, directory))
        return 0;
    if (errno == EXDEV)
        return report("%s is not on a ttlfs mount; 'ttlfs dir' prints the path of yours", path);
    return place_explain(directory);
}

int key_has_value(const struct key *key, const char *text)
{
    const int file = openat(key->place.directory, key->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? 0 : report("%s: %m", key->path);

    const size_t length = strlen(text);
    const size_t capacity = length + sizeof "\r\n";
    char *value = calloc(capacity + 1, 1);
    const ssize_t got = value ? read(file, value, capacity) : -1;
    int result = got < 0 ? report("%s: %m", key->path) : 0;

    if (value && got >= (ssize_t)length && memcmp(value, text, length) == 0) {
        const size_t rest = (size_t)got - length;
        result = rest <= 2 && memcmp(value + length, &"\r\n"[2 - rest], rest) == 0;
    }
    free(value);
    close(file);
    return result;
}

int staged_create(struct staged *staged, const struct place *place, const char *prefix, mode_t mode)
{
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return -1;
    snprintf(staged->path, sizeof staged->path, CONTROL_STAGING_NAME "/%s%" PRIx64, prefix, random);
    staged->file =
        openat(place->control, staged->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return staged->file < 0 ? -1 : 0;
}

int staged_publish(const struct staged *staged, const struct place *place, int directory,
                   const char *name, bool may_replace)
{
    return renameat2(place->control, staged->path, directory, name,
                     may_replace ? 0 : RENAME_NOREPLACE);
}
