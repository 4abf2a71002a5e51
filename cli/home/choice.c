#include "cli/home/choice.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/home/fallback.h"
#include "cli/home/mounted.h"
#include "cli/home/plain.h"
#include "cli/mount/default.h"
#include "cli/mount/on_demand.h"
#include "cli/run/explain.h"
#include "common/directories.h"
#include "common/mountpoint.h"
#include "common/report.h"

#define FALLING_BACK "no mount can be had, so entries go to %s: "

static bool is_on_mount(const struct home *home)
{
    return home->location.control >= 0;
}

static bool place_on_live_mount(struct home *home, const char *directory)
{
    struct location location;

    if (location_try_open(&location, directory) != 0)
        return false;
    mounted_place(home, &location, directory);
    return true;
}

int choice_find(struct home *home, const struct request *request)
{
    char resolved[PATH_MAX];

    if (home->directory >= 0)
        return 0;
    if (!is_on_mount(home) && request->is_plain &&
        plain_open_in(home, request->directory, false) == 0)
        return 0;
    if (is_on_mount(home) || place_on_live_mount(home, request->directory))
        return mounted_open(home, request->key.is_shared, false);
    if (request->is_plain || !fallback_is_allowed(request->directory, resolved))
        return -ENOENT;
    return fallback_open(home, resolved, false);
}

int choice_open_entry(struct home *home, const struct request *request)
{
    const char *name = request->key.name;
    const int file =
        request->is_plain ? -1 : mounted_open_entry(home, request->directory, &request->key);

    if (file >= 0)
        return file;
    return choice_find(home, request) == 0 ? entry_open_file(home->directory, name, 0) : -1;
}

static int make_on_mount(struct home *home, const struct request *request)
{
    const int error = home->directory >= 0 ? 0 : mounted_open(home, request->key.is_shared, true);
    return error ? report("cannot write to %s: %s", home->path, strerror(-error)) : 0;
}

static int make_plain(struct home *home, const struct request *request)
{
    const char *directory = request->directory;
    char path[PATH_MAX];

    if (home->directory >= 0)
        return plain_prepare(home);
    if (!flag_value(request->invocation, RUN_DIR) && default_mount_path(path, true) != 0)
        return -1;
    if (directories_make(directory, S_IRWXU, ACCESSPERMS) < 0)
        return report("cannot make %s: %m", directory);
    if (place_on_live_mount(home, directory))
        return make_on_mount(home, request);

    const int error = plain_open_in(home, directory, true);
    return error ? plain_explain(home, error) : plain_prepare(home);
}

static int make_in_memory(struct home *home, const char *resolved, const char *obstacle)
{
    const int error = fallback_open(home, resolved, true);

    if (error == -EMEDIUMTYPE)
        return report("%s; and %s would not be in memory, so only --plain may keep entries",
                      obstacle, home->path);
    if (error)
        return plain_explain(home, error);
    explain(FALLING_BACK "%s", home->path, obstacle);
    return plain_prepare(home);
}

static int mount_or_fall_back(struct home *home, const struct request *request)
{
    const bool is_default = !flag_value(request->invocation, RUN_DIR);
    char obstacle[PATH_MAX];
    char resolved[PATH_MAX];
    struct location location;

    /* This is every miss but the first in a container, so it is spared the search for a mount. */
    if (fallback_has(home) && !mountpoint_has_device()) {
        explain(FALLING_BACK "cannot open /dev/fuse: %m", home->path);
        return plain_prepare(home);
    }
    home_close(home);
    const enum on_demand_result result =
        on_demand_try(&location, request->directory, is_default, obstacle);
    if (result == ON_DEMAND_OPEN) {
        mounted_place(home, &location, request->directory);
        return make_on_mount(home, request);
    }
    if (result == ON_DEMAND_BAD_OPTIONS || !fallback_is_allowed(request->directory, resolved))
        return report("%s", obstacle);
    return make_in_memory(home, resolved, obstacle);
}

int choice_make(struct home *home, const struct request *request)
{
    if (!is_on_mount(home) && home->backend != &plain_backend)
        (void)choice_find(home, request);
    if (is_on_mount(home))
        return make_on_mount(home, request);
    return request->is_plain ? make_plain(home, request) : mount_or_fall_back(home, request);
}
