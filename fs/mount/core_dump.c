/*
 * A process that is not dumpable is also closed to its own user, who can then neither debug it nor
 * see its files in /proc. So that is the last resort, where a resource limit will not do.
 */
#include "fs/mount/core_dump.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/report.h"

/* The first character of the kernel's pattern for cores says where they go. */
enum {
    TO_PIPE = '|',
    TO_SOCKET = '@',
};

static int destination(void)
{
    FILE *pattern = fopen("/proc/sys/kernel/core_pattern", "re");
    if (!pattern)
        return TO_SOCKET; /* the worst case */

    const int first = fgetc(pattern);
    return fclose(pattern) == 0 ? first : TO_SOCKET;
}

int core_dump_forbid(void)
{
    /* A limit of exactly 1 stops a core to a pipe or a file. No limit stops one to a socket. */
    const bool is_limit_one = setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) == 0;
    const int where = destination();

    /* Setting it fails only under a hard limit of 0, which stops a core to a file too. */
    if (where != TO_SOCKET && (is_limit_one || where != TO_PIPE))
        return 0;
    return prctl(PR_SET_DUMPABLE, 0) == 0 ? 0 : report("cannot turn off core dumps: %m");
}
