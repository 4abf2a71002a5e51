/* The way to a mount's control files. */
#include "cli/watch.h"

#include "cli/place.h"

/* A daemon that is told to stop hangs up before it unmounts, and until then looks as if it died. */
#define UNMOUNT_PATIENCE SECOND
#define UNMOUNT_NAP      (10 * MILLISECOND)

int watch_locate(const char *directory, char mount[static PATH_MAX])
{
    struct place place;
    char link[64];

    if (place_open(&place, directory) != 0)
        return -1;
    snprintf(link, sizeof link, "/proc/self/fd/%d/..", place.control);
    const int result = realpath(link, mount) ? 0 : report("cannot find the mount's root: %m");
    place_close(&place);
    return result;
}

bool watch_has_ended(const char *mount)
{
    const int64_t give_up_ns = clock_boot_ns() + UNMOUNT_PATIENCE;
    const struct timespec nap = time_to_timespec(UNMOUNT_NAP);

    while (mountpoint_state(mount) == MOUNT_DEAD && clock_boot_ns() < give_up_ns)
        (void)nanosleep(&nap, NULL); /* Waking early costs only another look. */
    return mountpoint_state(mount) == MOUNT_ABSENT;
}

int watch_open(const char *mount, const char *name, int flags)
{
    char path[PATH_MAX + sizeof "/" CONTROL_NAME "/" + NAME_MAX];

    snprintf(path, sizeof path, "%s/" CONTROL_NAME "/%s", mount, name);
    return open(path, flags | O_CLOEXEC);
}

FILE *watch_open_stream(const char *mount, const char *name, int flags)
{
    const int file = watch_open(mount, name, O_RDONLY | flags);
    if (file < 0)
        return NULL;

    FILE *stream = fdopen(file, "r");
    if (!stream)
        close(file);
    return stream;
}
