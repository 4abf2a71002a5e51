#include "cli/run/expiry.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/request.h"
#include "common/clock.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

#define VARIABLE "TTLFS_EXPIRES_FILE"

int expiry_file_create(void)
{
    char self[32] = "";
    char path[64];

    /* It is in memory, since a write to a full mount could fail, and so fail the program. */
    const int file = memfd_create("expires", MFD_CLOEXEC);
    if (file < 0)
        return -errno;

    /* This gives our pid as /proc knows it, which in a pid namespace getpid may not. */
    if (readlink("/proc/self", self, sizeof self - 1) >= 0) {
        snprintf(path, sizeof path, "/proc/%s/fd/%d", self, file);
        if (setenv(VARIABLE, path, true) == 0)
            return file;
    }
    const int error = -errno;
    close(file);
    return error;
}

int expiry_file_disable(void)
{
    return setenv(VARIABLE, "/dev/null", true) == 0 ? 0 : -errno;
}

/* Reads a date, or a duration from `start_ns`. One that is too far off to be set gives NEVER. */
static bool read_expiry(const char *text, int64_t start_ns, int64_t *wall_ns)
{
    int64_t duration_ns = NEVER;

    *wall_ns = NEVER;
    if (parse_date(text, start_ns, wall_ns) != -EINVAL)
        return true;
    const int error = parse_duration(text, &duration_ns);
    *wall_ns = time_after(start_ns, duration_ns);
    return !error || (error == -ERANGE && !is_unix_time(text));
}

int64_t expiry_file_read(int file)
{
    struct instant now = {0};
    struct stat status;
    char bytes[256];
    char text[sizeof bytes] = "";
    int64_t expiry_ns;

    const ssize_t length = pread(file, bytes, sizeof bytes, 0);
    if (length == 0)
        return NEVER;
    clock_update(&now);
    if (length > 0 && fstat(file, &status) == 0 &&
        text_from_bytes(bytes, (size_t)length, text, sizeof text) == 0) {
        /* A duration counts from when it was written. */
        const int64_t written_ns = MIN(time_from_timespec(status.st_mtim), now.wall_ns);
        if (read_expiry(text, written_ns, &expiry_ns))
            return expiry_ns == NEVER ? NEVER : expiry_ns - now.wall_ns;
    }
    report(VARIABLE ": '%s' is neither a date nor a duration" NOT_CACHED, text);
    return 0;
}
