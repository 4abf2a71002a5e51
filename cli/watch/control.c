#include "cli/watch/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/mount/location.h"
#include "common/clock.h"
#include "common/mountpoint.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/util.h"

/* A daemon that is told to stop hangs up before it unmounts, and until then looks as if it died. */
#define UNMOUNT_PATIENCE SECOND
#define UNMOUNT_NAP      (10 * MILLISECOND)

int control_find_mount(const char *directory, char mount[static PATH_MAX])
{
    struct location location;
    char link[ROOT_LINK_SIZE];

    if (location_open(&location, directory) != 0)
        return -1;
    location_root_link(&location, link);
    const int result = realpath(link, mount) ? 0 : report("cannot find the mount's root: %m");
    location_close(&location);
    return result;
}

int control_find_directory(const char *directory, char mount[static PATH_MAX],
                           char below[static PATH_MAX])
{
    char path[PATH_MAX];

    *below = '\0';
    if (control_find_mount(directory, mount) != 0)
        return -1;
    if (!directory)
        return 0;
    if (!realpath(directory, path))
        return report("%s: %m", directory);

    const char *rest = path + MIN(strlen(mount), strlen(path));
    snprintf(below, PATH_MAX, "%s", rest + (*rest == '/'));
    return 0;
}

bool control_was_unmounted(const char *mount)
{
    const int64_t give_up_ns = clock_boot_ns() + UNMOUNT_PATIENCE;
    const struct timespec nap = time_to_timespec(UNMOUNT_NAP);

    while (mountpoint_state(mount) == MOUNT_DEAD && clock_boot_ns() < give_up_ns)
        (void)nanosleep(&nap, NULL); /* Waking early costs only another look. */
    return mountpoint_state(mount) == MOUNT_ABSENT;
}

int control_open(const char *mount, const char *name, int flags)
{
    char path[PATH_MAX + sizeof "/" CONTROL_NAME "/" + NAME_MAX];

    snprintf(path, sizeof path, "%s/" CONTROL_NAME "/%s", mount, name);
    const int file = open(path, flags | O_CLOEXEC);
    return file < 0 ? -errno : file;
}

int control_open_stream(const char *mount, const char *name, int flags, FILE **stream)
{
    const int file = control_open(mount, name, O_RDONLY | flags);
    if (file < 0)
        return file;

    *stream = fdopen(file, "r");
    if (*stream)
        return 0;
    const int error = -errno;
    close(file);
    return error;
}

int control_close_stream(FILE *stream, int error)
{
    if (!error && ferror(stream))
        error = -errno;
    return fclose(stream) != 0 && !error ? -errno : error;
}
