#include "common/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"

#define LOCK_PATIENCE (5 * SECOND)
#define LOCK_RETRY    MILLISECOND

/* Returns 1 if it made the directory, 0 if that was there, or a negative errno. */
static int make_one(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return 1;
    return errno == EEXIST ? 0 : -errno;
}

/* Returns how many directories it made, or a negative errno. */
static int make_all(const char *path, mode_t mode, mode_t parents_mode)
{
    char copy[PATH_MAX];
    int made = make_one(path, mode);

    if (made != -ENOENT || *path == '\0')
        return made;
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    if (strcmp(parent, path) == 0)
        return made;
    const int made_above = make_all(parent, parents_mode, parents_mode);
    if (made_above < 0)
        return made_above;
    made = make_one(path, mode);
    if (made >= 0)
        return made_above + made;

    directories_remove(parent, made_above);
    return made;
}

int directories_make(const char *path, mode_t mode, mode_t parents_mode)
{
    const int made = make_all(path, mode, parents_mode);
    if (made >= 0)
        return made;
    errno = -made;
    return -1;
}

void directories_remove(const char *path, int count)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    for (char *each = copy; count > 0 && rmdir(each) == 0; count--)
        each = dirname(each);
}

void directory_lock(int directory)
{
    const int64_t give_up_ns = clock_boot_ns() + LOCK_PATIENCE;

    while (flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_boot_ns() < give_up_ns)
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_RETRY}, NULL);
}

int directory_lock_parent(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    const int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0)
        directory_lock(parent);
    return parent;
}
