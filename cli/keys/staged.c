#include "cli/keys/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/protocol.h"

int staged_create(struct staged *staged, const struct location *location, const char *prefix,
                  mode_t mode)
{
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return -errno;
    snprintf(staged->path, sizeof staged->path, CONTROL_STAGING_NAME "/%s%" PRIx64 "%c%ju", prefix,
             random, STAGED_FOR, (uintmax_t)location->inode);
    staged->file =
        openat(location->control, staged->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return staged->file < 0 ? -errno : 0;
}

int staged_publish(const struct staged *staged, const struct location *location, int directory,
                   const char *name, bool may_replace)
{
    const unsigned flags = may_replace ? 0 : RENAME_NOREPLACE;

    return renameat2(location->control, staged->path, directory, name, flags) == 0 ? 0 : -errno;
}
