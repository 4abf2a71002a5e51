#include "cli/home/fallback.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cli/home/listing.h"
#include "cli/home/plain.h"
#include "cli/home/usage.h"
#include "cli/mount/wanted.h"
#include "cli/run/name.h"
#include "common/clock.h"

#define MEMORY        "/dev/shm"
#define TOP           MEMORY "/ttlfs-"
#define FOLDER_DIGITS 32

/* A folder's name is a hash, so a link of this name in it tells its DIR. */
#define DIRECTORY_LINK "directory"

#define IDLE_TIME HOUR

/* Puts the names of `rest` after a resolved path. They are missing, so none is a link. */
static int append_missing(char resolved[static PATH_MAX], char *rest)
{
    char *end = strcmp(resolved, "/") == 0 ? resolved : strchr(resolved, '\0');

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (strlen(name) + 1 >= (size_t)(resolved + PATH_MAX - end))
            return -ENAMETOOLONG;
        end = stpcpy(stpcpy(end, "/"), name);
    }
    return 0;
}

int fallback_resolve(const char *directory, char resolved[static PATH_MAX])
{
    char path[PATH_MAX];
    size_t length = strlen(directory);

    for (;;) {
        snprintf(path, sizeof path, "%.*s", (int)length, directory);
        if (realpath(length > 0 ? path : *directory == '/' ? "/" : ".", resolved))
            break;
        if (length == 0)
            return -errno;
        const char *slash = memrchr(directory, '/', length);
        length = slash ? (size_t)(slash - directory) : 0;
    }
    snprintf(path, sizeof path, "%s", directory + length);
    return append_missing(resolved, path);
}

bool fallback_is_allowed(const char *directory, char resolved[static PATH_MAX])
{
    return fallback_resolve(directory, resolved) == 0 && !wanted_to_last(resolved);
}

static int check_memory(void)
{
    struct statfs filesystem;

    if (statfs(MEMORY, &filesystem) != 0)
        return -errno;
    return filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC ? 0 : -EMEDIUMTYPE;
}

/* Returns the descriptor or a negative errno. */
static int open_top(struct home *home, bool create)
{
    snprintf(home->path, sizeof home->path, TOP "%u", geteuid());
    const int error = create ? check_memory() : 0;
    return error ? error : plain_open_private(AT_FDCWD, home->path, create, &(ino_t){0});
}

static int open_folder(struct home *home, int top, const char *name, bool create)
{
    snprintf(home->path, sizeof home->path, TOP "%u/%s", geteuid(), name);
    return plain_open(home, top, name, create);
}

static int find_link(const struct home *home, const char *directory, bool create)
{
    if (create && symlinkat(directory, home->directory, DIRECTORY_LINK) != 0 && errno != EEXIST)
        return -errno;
    return fstatat(home->directory, DIRECTORY_LINK, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0
               ? 0
               : -errno;
}

int fallback_open(struct home *home, const char *directory, bool create)
{
    char name[FOLDER_DIGITS + 1];
    const int top = open_top(home, create);

    if (top < 0)
        return top;
    name_hash_text(directory, name, FOLDER_DIGITS);
    const int error = open_folder(home, top, name, create);
    close(top);
    if (error)
        return error;

    /* A folder that lacks its link is not used, since a flush would not find it. */
    const int link_error = find_link(home, directory, create);
    if (link_error) {
        close(home->directory);
        home->directory = -1;
        home->backend = NULL;
    }
    return link_error;
}

bool fallback_has(const struct home *home)
{
    const char *name = strrchr(home->path, '/');
    return home->backend == &plain_backend && name && !is_plain_home(name + 1);
}

struct folder_visit {
    fallback_visitor *visit;
    void *context;
};

static int visit_folder(int top, const char *name, void *context)
{
    const struct folder_visit *folders = context;
    char directory[PATH_MAX] = "";
    struct home home;
    int error = 0;

    home_init(&home);
    if (open_folder(&home, top, name, false) == 0 &&
        readlinkat(home.directory, DIRECTORY_LINK, directory, sizeof directory - 1) > 0)
        error = folders->visit(&home, directory, folders->context);
    home_close(&home);
    return error;
}

int fallback_visit(fallback_visitor *visit, void *context)
{
    struct home home;
    const int top = open_top(&home, false);

    /* Nothing can have been stored in a directory that cannot be used. */
    if (top < 0)
        return 0;
    const int error =
        listing_visit(top, ".", "", visit_folder, &(struct folder_visit){visit, context});
    close(top);
    return error;
}

void fallback_remove_if_idle(const struct home *home)
{
    const int directory = home->directory;
    struct usage usage;
    struct stat status;

    if (usage_read(directory, &usage) != 0 || usage.entries > 0 || fstat(directory, &status) != 0 ||
        time_from_timespec(status.st_mtim) > clock_wall_ns() - IDLE_TIME)
        return;

    /* This fails if a run is in progress. */
    if (unlinkat(directory, STAGING_NAME, AT_REMOVEDIR) == 0 || errno == ENOENT) {
        (void)unlinkat(directory, USAGE_NAME, 0);
        (void)unlinkat(directory, DIRECTORY_LINK, 0);
        (void)rmdir(home->path);
    }
}
