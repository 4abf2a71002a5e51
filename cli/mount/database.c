#include "cli/mount/database.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/mount/location.h"
#include "cli/watch/stats.h"
#include "common/option_list.h"
#include "common/report.h"
#include "common/text/escape.h"
#include "common/text/parse.h"

/* Finds the last persist= in $TTLFS_OPTIONS. One that is malformed is left to the daemon. */
static bool find_wanted(char path[static PATH_MAX])
{
    const char *options = getenv("TTLFS_OPTIONS");
    bool is_found = false;

    if (!options)
        return false;
    char *rest = strdupa(options);
    for (char *item; (item = option_list_next(&rest));) {
        const char *value = option_list_take_value(item);
        if (text_is(item, "persist"))
            is_found = *value && parse_path(value, path) == 0;
    }
    return is_found;
}

static bool read_stats_above(const char *directory, struct stats *stats)
{
    struct location location;
    char mount[ROOT_LINK_SIZE];

    if (location_try_open(&location, directory) != 0)
        return false;
    location_root_link(&location, mount);
    const bool is_read = stats_read(mount, stats) == 0;
    location_close(&location);
    return is_read;
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat a;
    struct stat b;

    if (strcmp(left, right) == 0)
        return true;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void database_warn_if_lacking(const char *directory)
{
    char wanted[PATH_MAX];
    struct stats stats;

    if (!find_wanted(wanted) || !read_stats_above(directory, &stats))
        return;
    if (!is_same_file(wanted, unescape_text(stats.persist_file)))
        report("TTLFS_OPTIONS asks for persist=%s, but %s was mounted without it; 'ttlfs umount' "
               "lets the next mount have it",
               wanted, directory);
}
