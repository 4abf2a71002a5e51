/* ttlfs dir: the default mount's path, for scripts that use plain files. */
#include "cli/database.h"
#include "cli/place.h"

static int run(const struct invocation *invocation)
{
    char path[PATH_MAX];
    struct place place;

    (void)invocation;
    if (place_default(path, true) != 0 || place_open_or_mount(&place, path) != 0)
        return STATUS_FAILED;
    database_warn_if_lacking(path);
    puts(path);
    return EXIT_SUCCESS;
}

const struct command dir_command = {
    .name = "dir",
    .synopsis = "",
    .summary = "Print the default mount's path, and mount it if need be",
    .run = run,
};
