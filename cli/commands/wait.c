/*
 * ttlfs wait: returns once a key is absent, or present. It never opens the key, so it is no use of
 * it. It polls rather than follow events, because only the mount's owner may read those, and under
 * expiry=lazy a key that nobody looks at has none.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

/* How late a change can be noticed, unless it is an expiry that was due. */
#define LONGEST_NAP (25 * MILLISECOND)

enum {
    PRESENT,
    TIMEOUT
};

static const struct flag flags[] = {
    [PRESENT] = {"present", 0, NULL, "Wait until the key is there and whole instead"},
    [TIMEOUT] = {"timeout", 0, "DUR", "Give up after this long, and exit 1"},
    {NULL, 0, NULL, NULL},
};

/* The time until the key's deadline, or NEVER if it has none ahead that we may read. */
static int64_t time_left(const char *path, struct instant now)
{
    char text[TIME_TEXT_SIZE] = "";
    int64_t deadline_ns;

    if (lgetxattr(path, ATTRIBUTE_EXPIRES, text, sizeof text - 1) < 0 ||
        parse_date(text, now.wall_ns, &deadline_ns) != 0)
        return NEVER;
    deadline_ns = time_after(deadline_ns, MILLISECOND); /* The date is cut to the millisecond. */
    return deadline_ns > now.wall_ns ? deadline_ns - now.wall_ns : NEVER;
}

static bool means_absent(int error)
{
    return error == ENOENT || error == ENOTDIR;
}

/* Returns 1 if the key is absent, 0 if not, or a negative errno. */
static int check_absent(const char *path)
{
    if (lstat(path, &(struct stat){0}) == 0)
        return 0;
    return means_absent(errno) ? 1 : -errno;
}

/*
 * Returns 1 if the key is there and nobody is filling it, 0 if not, or a negative errno. One call
 * answers both, so the answers cannot be about two different files.
 */
static int check_whole(const char *path)
{
    if (lgetxattr(path, ATTRIBUTE_FILLING, NULL, 0) >= 0)
        return 0;
    if (errno == ENODATA || errno == ENOTSUP)
        return 1;
    return means_absent(errno) || errno == ESTALE ? 0 : -errno;
}

static int run(const struct invocation *invocation)
{
    const char *path = invocation->operands[0];
    const char *timeout = flag_value(invocation, TIMEOUT);
    const bool wants_present = flag_value(invocation, PRESENT);
    int64_t patience_ns = NEVER;
    struct instant now = {0};

    if (timeout && read_duration("--timeout", timeout, true, &patience_ns) != 0)
        return STATUS_FAILED;
    if (*path == '\0')
        return FAIL("wait: the path is empty");

    const int64_t give_up_ns = time_after(clock_boot_ns(), patience_ns);
    for (;;) {
        const int is_over = wants_present ? check_whole(path) : check_absent(path);
        if (is_over < 0)
            return FAIL("%s: %s", path, strerror(-is_over));
        if (is_over)
            return EXIT_SUCCESS;

        clock_update(&now);
        if (now.boot_ns >= give_up_ns)
            return STATUS_UNMET;

        const int64_t left_ns = wants_present ? NEVER : time_left(path, now);
        const struct timespec nap =
            time_to_timespec(MIN(LONGEST_NAP, MIN(left_ns, give_up_ns - now.boot_ns)));
        (void)nanosleep(&nap, NULL); /* Waking early costs only another look. */
    }
}

const struct command wait_command = {
    .name = "wait",
    .synopsis = "[--present] [--timeout DUR] PATH",
    .summary = "Wait until a key is absent, or present",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
