#include "cli/home/place.h"

#include <errno.h>
#include <stdio.h>

#include "cli/home/fallback.h"
#include "cli/home/plain.h"
#include "cli/home/unmounted.h"
#include "cli/mount/default.h"
#include "common/mountpoint.h"

static int note_if_in_directory(const struct home *home, void *context)
{
    bool *is_plain = context;

    *is_plain |= !fallback_has(home);
    return 0;
}

/* Whether `run` would keep the place's entries in memory, as far as that shows without mounting. */
static bool falls_back(const struct place *place, bool is_default)
{
    char resolved[PATH_MAX];

    return fallback_is_allowed(place->path, resolved) &&
           (place->has_plain_homes || (is_default && !mountpoint_has_device()));
}

int place_open(struct place *place, const char *path)
{
    const int is_asked_for = plain_is_asked_for();
    bool is_plain = is_asked_for > 0;

    if (is_asked_for < 0 || (!path && default_mount_path(place->path, false) != 0))
        return -1;
    if (path && !*path)
        return location_explain(path, -ENOENT);
    if (path && snprintf(place->path, sizeof place->path, "%s", path) >= PATH_MAX)
        return location_explain(path, -ENAMETOOLONG);

    place->has_plain_homes =
        unmounted_visit(place->path, true, note_if_in_directory, &is_plain) > 0;
    place->is_on_mount = location_try_open(&place->location, place->path) == 0;
    if (place->is_on_mount || is_plain || falls_back(place, !path))
        return 0;

    /* This is for its message, though a mount may have come meanwhile. */
    place->is_on_mount = true;
    return location_open(&place->location, path);
}
