#include "cli/home/unmounted.h"

#include <string.h>

#include "cli/home/fallback.h"
#include "cli/home/plain.h"
#include "common/report.h"

struct visit {
    const char *directory; /* resolved */
    bool goes_below;
    home_visitor *visit;
    void *context;
    int count;
};

static int visit_home(struct visit *visit, const struct home *home)
{
    const int error = visit->visit(home, visit->context);

    visit->count++;
    if (error)
        report("%s: %s", home->path, strerror(-error));
    return error;
}

static bool is_at_or_below(const char *path, const struct visit *visit)
{
    const size_t length = strlen(visit->directory);

    return strncmp(path, visit->directory, length) == 0 &&
           (!path[length] || (visit->goes_below && path[length] == '/'));
}

static int visit_folder(const struct home *home, const char *directory, void *context)
{
    return is_at_or_below(directory, context) ? visit_home(context, home) : 0;
}

int unmounted_visit(const char *directory, bool goes_below, home_visitor *visit, void *context)
{
    char resolved[PATH_MAX];
    struct visit homes = {resolved, goes_below, visit, context, 0};
    struct location location;
    struct home home;
    int error = 0;

    /* On a mount a plain home is only a copy, whose files are keys like any others. */
    home_init(&home);
    if (location_try_open(&location, directory) == 0)
        location_close(&location);
    else if (plain_open_in(&home, directory, false) == 0)
        error = visit_home(&homes, &home);
    home_close(&home);

    if (!error && fallback_resolve(directory, resolved) == 0)
        error = fallback_visit(visit_folder, &homes);
    return error ? -1 : homes.count;
}
