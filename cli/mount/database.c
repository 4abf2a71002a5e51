#include "cli/mount/database.h"

#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/mount/location.h"
#include "cli/mount/wanted.h"
#include "cli/watch/stats.h"
#include "common/report.h"
#include "common/text/escape.h"
#include "common/text/parse.h"

static bool find_wanted(const char *name, char path[static PATH_MAX])
{
    char value[PATH_MAX];
    return wanted_option(name, value) && *value && parse_path(value, path) == 0;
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

    const bool is_disk = find_wanted("disk", wanted);
    if ((!is_disk && !find_wanted("persist", wanted)) || !read_stats_above(directory, &stats))
        return;

    /* Under disk= the database is in the directory that was asked for. */
    char *database = unescape_text(stats.persist_file);
    if (is_disk != stats_are_of_disk(&stats) ||
        !is_same_file(wanted, is_disk ? dirname(database) : database))
        report("TTLFS_OPTIONS asks for %s=%s, but %s was mounted without it; 'ttlfs umount' "
               "lets the next mount have it",
               is_disk ? "disk" : "persist", wanted, directory);
}
