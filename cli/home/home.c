#include "cli/home/home.h"

#include <errno.h>
#include <unistd.h>

#include "cli/home/listing.h"
#include "cli/run/name.h"

void home_init(struct home *home)
{
    home->backend = NULL;
    home->directory = -1;
    home->is_shared = false;
    home->size_bytes = UINT64_MAX;
    home->location = (struct location){.directory = -1, .control = -1};
    *home->path = '\0';
}

void home_close(struct home *home)
{
    if (home->directory >= 0)
        close(home->directory);
    if (home->location.control >= 0)
        location_close(&home->location);
    home_init(home);
}

static int remove_entry(int directory, const char *name, void *context)
{
    (void)context;
    return !name_is_entry(name) || unlinkat(directory, name, 0) == 0 || errno == ENOENT ? 0
                                                                                        : -errno;
}

/* Runs are cancelled first, or one could store its result between the two steps. */
int home_forget(const struct home *home, const char *name)
{
    const int error = staging_cancel(home->staging, name);
    return error ? error : remove_entry(home->directory, name, NULL);
}

int home_flush(const struct home *home, const char *prefix)
{
    const int error = staging_cancel(home->staging, prefix);
    return error ? error : listing_visit(home->directory, ".", prefix, remove_entry, NULL);
}
