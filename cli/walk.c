/*
 * Walking a tree whose files may expire under our feet.
 *
 * A path on a mount can be a megabyte long, and fts stops at 64 KiB. So this walk changes into each
 * directory and uses bare names. It keeps no directory open but the top, and climbs back by "..".
 */
#include <dirent.h>

#include "cli/cli.h"

/* A directory on the way from the top to the working directory. */
struct level {
    ino_t inode;
    struct dirent **entries;
    int count;
    int done;
    size_t path_length; /* of what goes before its entries' names, with the slash */
    struct level *above, *below;
};

struct walker {
    int top;
    dev_t device;
    bool (*visit)(const struct walked *file, void *context);
    void *context;
    struct level *deepest; /* the working directory, or null */
    char *path;            /* of the latest file */
    int status;
};

static int is_below(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_name(const struct dirent **first, const struct dirent **second)
{
    return strcmp((*first)->d_name, (*second)->d_name);
}

/* Another user's results are private, and no reason to fail on a mount that is shared. */
static bool is_private_home(const struct walked *file)
{
    char name[32];

    snprintf(name, sizeof name, RUN_HOME "%u", file->status->st_uid);
    return file->status->st_uid != geteuid() && strcmp(file->name, name) == 0;
}

/* Reports errno, unless it says that the file has gone. A long path shows only its end. */
static void note_failure(struct walker *walker, const char *path)
{
    const size_t length = strlen(path);
    const size_t hidden = length - MIN(length, 2 * NAME_MAX);

    if (errno != ENOENT && errno != ESTALE)
        walker->status = FAIL("%s%s: %m", hidden ? "..." : "", path + hidden);
}

/* Changes into a directory. Fails with ENOENT if the name has come to mean something else. */
static bool enter(const struct walker *walker, int parent, const char *name, ino_t inode)
{
    const int directory = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (directory < 0)
        return false;
    bool succeeded = fstat(directory, &status) == 0;
    if (succeeded &&
        (status.st_dev != walker->device || status.st_ino != inode || !S_ISDIR(status.st_mode))) {
        errno = ENOENT;
        succeeded = false;
    }
    succeeded = succeeded && fchdir(directory) == 0;
    close(directory);
    return succeeded;
}

static void drop_level(struct walker *walker)
{
    struct level *level = walker->deepest;

    walker->deepest = level->above;
    if (level->above)
        level->above->below = NULL;
    for (int i = 0; i < level->count; i++)
        free(level->entries[i]);
    free(level->entries);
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
        const char *name = reached ? reached->entries[reached->done - 1]->d_name : ".";

        if (!enter(walker, reached ? AT_FDCWD : walker->top, name, level->inode)) {
            note_failure(walker, name);
            break;
        }
        reached = level;
    }
    while (walker->deepest && walker->deepest != reached)
        drop_level(walker);
}

/* If the working directory has expired or been moved, ".." is not the way back. */
static void ascend(struct walker *walker)
{
    drop_level(walker);
    if (walker->deepest && !enter(walker, AT_FDCWD, "..", walker->deepest->inode))
        retrace(walker);
}

/* Makes the directory the deepest level. Returns false with errno set; the level may be empty. */
static bool descend(struct walker *walker, const struct walked *directory)
{
    const size_t path_length = walker->deepest ? strlen(directory->path) + 1 : 0;
    struct level *level = calloc(1, sizeof *level);

    if (!level || !enter(walker, AT_FDCWD, directory->name, directory->status->st_ino)) {
        free(level);
        return false;
    }
    level->inode = directory->status->st_ino;
    level->path_length = path_length;
    level->above = walker->deepest;
    if (level->above)
        level->above->below = level;
    walker->deepest = level;
    level->count = scandir(".", &level->entries, is_below, by_name);
    return level->count >= 0;
}

/* Puts the name after the deepest level's path. Returns false with errno set. */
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
        note_failure(walker, name);
        return;
    }
    const struct walked file = {.path = walker->path, .name = name, .status = &status};
    if (lstat(name, &status) != 0) {
        note_failure(walker, file.path);
        return;
    }
    if (!walker->visit(&file, walker->context))
        note_failure(walker, file.path);
    if (S_ISDIR(status.st_mode) && status.st_dev == walker->device && !descend(walker, &file) &&
        !(errno == EACCES && is_private_home(&file)))
        note_failure(walker, file.path);
}

int walk(int top, bool (*visit)(const struct walked *file, void *context), void *context)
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
            step(&walker, level->entries[level->done++]->d_name);
        else
            ascend(&walker);
    }
    free(walker.path);
    return walker.status;
}
