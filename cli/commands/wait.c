/*
 * ttlfs wait: returns once a key is absent. It polls rather than follow events, because only the
 * mount's owner may read those, and under expiry=lazy a key that nobody looks at has none.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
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

/* How late the news of a deletion, an eviction or a shortened TTL can be. */
#define LONGEST_NAP (25 * MILLISECOND)

enum {
    TIMEOUT
};

static const struct flag flags[] = {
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

static int run(const struct invocation *invocation)
{
    const char *path = invocation->operands[0];
    const char *timeout = flag_value(invocation, TIMEOUT);
    int64_t patience_ns = NEVER;
    struct instant now = {0};

    if (timeout && read_duration("--timeout", timeout, true, &patience_ns) != 0)
        return STATUS_FAILED;
    if (*path == '\0')
        return FAIL("wait: the path is empty");

    const int64_t give_up_ns = time_after(clock_boot_ns(), patience_ns);
    while (lstat(path, &(struct stat){0}) == 0) {
        clock_update(&now);
        if (now.boot_ns >= give_up_ns)
            return STATUS_UNMET;

        const int64_t left_ns = time_left(path, now);
        const struct timespec nap =
            time_to_timespec(MIN(LONGEST_NAP, MIN(left_ns, give_up_ns - now.boot_ns)));
        (void)nanosleep(&nap, NULL); /* Waking early costs only another look. */
    }
    return errno == ENOENT || errno == ENOTDIR ? EXIT_SUCCESS : FAIL("%s: %m", path);
}

const struct command wait_command = {
    .name = "wait",
    .synopsis = "[--timeout DUR] PATH",
    .summary = "Wait until a key is absent",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
