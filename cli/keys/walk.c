/*
 * A path on a mount can be a megabyte long, and fts stops at 64 KiB. So this walk changes into each
 * directory and uses bare names. It keeps no directory open but the top, and climbs back by "..".
 */
#include "cli/keys/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fail.h"
#include "cli/mount/location.h"
#include "common/protocol.h"
#include "common/util.h"

/* A directory on the way from the top to the working directory. */
struct level {
    ino_t inode;
    struct dirent **names;
    int count;
    int done;
    size_t path_length; /* of what goes before the names in it, with the slash */
    struct level *above, *below;
};

struct walker {
    int top;
    dev_t device;
    walk_visitor *visit;
    void *context;
    struct level *deepest; /* the working directory, or null */
    char *path;            /* of the latest file */
    int status;
};

static int is_below(const struct dirent *file)
{
    return strcmp(file->d_name, ".") != 0 && strcmp(file->d_name, "..") != 0;
}

static int by_name(const struct dirent **first, const struct dirent **second)
{
    return strcmp((*first)->d_name, (*second)->d_name);
}

/*
 * Whether this is the directory of another user's `ttlfs run` results. Those are private, so being
 * refused there is no failure.
 */
static bool is_private_home(const struct walked *file)
{
    char name[RUN_HOME_SIZE];

    run_home_name(file->status->st_uid, name);
    return file->status->st_uid != geteuid() && strcmp(file->name, name) == 0;
}

/* Reports an error, unless it says that the file has gone. A long path shows only its end. */
static void note_failure(struct walker *walker, const char *path, int error)
{
    const size_t length = strlen(path);
    const size_t hidden = length - MIN(length, 2 * NAME_MAX);

    if (!error_means_gone(error))
        walker->status = FAIL("%s%s: %s", hidden ? "..." : "", path + hidden, strerror(-error));
}

/* Changes into a directory. Returns 0 or a negative errno: -ENOENT if it is no longer `inode`. */
static int enter(const struct walker *walker, int parent, const char *name, ino_t inode)
{
    const int directory = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    int error;

    if (directory < 0)
        return -errno;
    if (fstat(directory, &status) != 0)
        error = -errno;
    else if (status.st_dev != walker->device || status.st_ino != inode || !S_ISDIR(status.st_mode))
        error = -ENOENT;
    else
        error = fchdir(directory) == 0 ? 0 : -errno;
    close(directory);
    return error;
}

static void free_deepest(struct walker *walker)
{
    struct level *level = walker->deepest;

    walker->deepest = level->above;
    if (level->above)
        level->above->below = NULL;
    for (int i = 0; i < level->count; i++)
        free(level->names[i]);
    free(level->names);
    free(level);
}

/* Goes down from the top again, and gives up the levels that are no longer where they were. */
static void retrace(struct walker *walker)
{
    const struct level *reached = NULL;
    const struct level *level = walker->deepest;

    while (level->above)
        level = level->above;
    for (; level; level = level->below) {
        const char *name = reached ? reached->names[reached->done - 1]->d_name : ".";
        const int error = enter(walker, reached ? AT_FDCWD : walker->top, name, level->inode);

        if (error) {
            note_failure(walker, name, error);
            break;
        }
        reached = level;
    }
    while (walker->deepest && walker->deepest != reached)
        free_deepest(walker);
}

/*
 * Goes up a level. If the working directory has expired or been moved, ".." leads elsewhere, and
 * the way is found from the top.
 */
static void ascend(struct walker *walker)
{
    free_deepest(walker);
    if (walker->deepest && enter(walker, AT_FDCWD, "..", walker->deepest->inode) != 0)
        retrace(walker);
}

/*
 * Enters and lists a directory, as the deepest level. Returns 0 or a negative errno. If only the
 * listing fails, the level is left with no names.
 */
static int descend(struct walker *walker, const struct walked *directory)
{
    const size_t path_length = walker->deepest ? strlen(directory->path) + 1 : 0;
    struct level *level = calloc(1, sizeof *level);

    if (!level)
        return -ENOMEM;
    const int error = enter(walker, AT_FDCWD, directory->name, directory->status->st_ino);
    if (error) {
        free(level);
        return error;
    }
    level->inode = directory->status->st_ino;
    level->path_length = path_length;
    level->above = walker->deepest;
    if (level->above)
        level->above->below = level;
    walker->deepest = level;
    level->count = scandir(".", &level->names, is_below, by_name);
    return level->count < 0 ? -errno : 0;
}

/* Puts the name after the deepest level's path. Returns false if memory ran out. */
static bool set_path(struct walker *walker, const char *name)
{
    const size_t length = walker->deepest ? walker->deepest->path_length : 0;
    char *path = realloc(walker->path, length + NAME_MAX + 1);

    if (!path)
        return false;
    if (length > 0)
        path[length - 1] = '/';
    snprintf(path + length, NAME_MAX + 1, "%s", name);
    walker->path = path;
    return true;
}

static void step(struct walker *walker, const char *name)
{
    struct stat status;

    if (!set_path(walker, name)) {
        note_failure(walker, name, -ENOMEM);
        return;
    }
    const struct walked file = {.path = walker->path, .name = name, .status = &status};
    if (lstat(name, &status) != 0) {
        note_failure(walker, file.path, -errno);
        return;
    }
    int error = walker->visit(&file, walker->context);
    if (error)
        note_failure(walker, file.path, error);
    if (!S_ISDIR(status.st_mode) || status.st_dev != walker->device)
        return;

    error = descend(walker, &file);
    if (error && !(error == -EACCES && is_private_home(&file)))
        note_failure(walker, file.path, error);
}

int walk(int top, walk_visitor *visit, void *context)
{
    struct stat status;

    if (fstat(top, &status) != 0 || fchdir(top) != 0)
        return FAIL("cannot read the directory: %m");

    struct walker walker = {
        .top = top, .device = status.st_dev, .visit = visit, .context = context};
    step(&walker, ".");
    while (walker.deepest) {
        struct level *level = walker.deepest;

        if (level->done < level->count)
            step(&walker, level->names[level->done++]->d_name);
        else
            ascend(&walker);
    }
    free(walker.path);
    return walker.status;
}
