#include "cli/home/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/home/listing.h"
#include "cli/run/name.h"

/* Each takes the home's inode, and then the entry's name or the start of it. */
#define LOCK_NAME   "lock-%jx-%s"
#define STAGED_NAME "out-%jx-%s"

void staging_lock_path(struct staging staging, const char *name, char path[static NAME_MAX])
{
    snprintf(path, NAME_MAX, STAGING_NAME "/" LOCK_NAME "%c%ju", (uintmax_t)staging.home, name,
             STAGED_FOR, (uintmax_t)staging.home);
}

void staging_prefix(struct staging staging, const char *name,
                    char prefix[static STAGED_PREFIX_SIZE])
{
    snprintf(prefix, STAGED_PREFIX_SIZE, STAGED_NAME, (uintmax_t)staging.home, name);
}

struct staged_visit {
    staging_visitor *visit;
    void *context;
    size_t prefix_length;
};

static int visit_staged(int directory, const char *file, void *context)
{
    const struct staged_visit *staged = context;
    char name[ENTRY_NAME_SIZE];

    snprintf(name, sizeof name, "%s", file + staged->prefix_length);
    return name_is_entry(name) ? staged->visit(directory, file, name, staged->context) : 0;
}

int staging_visit(struct staging staging, staging_visitor *visit, void *context)
{
    char prefix[STAGED_PREFIX_SIZE];

    staging_prefix(staging, "", prefix);
    return listing_visit(staging.parent, STAGING_NAME, prefix, visit_staged,
                         &(struct staged_visit){visit, context, strlen(prefix)});
}

static int remove_file(int directory, const char *name, void *context)
{
    (void)context;
    return unlinkat(directory, name, 0) == 0 ? 0 : -errno;
}

int staging_cancel(struct staging staging, const char *prefix)
{
    char start[STAGED_PREFIX_SIZE];

    /* The locks go last, or a waiter that is freed could start a run only to have it cancelled. */
    staging_prefix(staging, prefix, start);
    const int error = listing_visit(staging.parent, STAGING_NAME, start, remove_file, NULL);
    if (error)
        return error;
    snprintf(start, sizeof start, LOCK_NAME, (uintmax_t)staging.home, prefix);
    return listing_visit(staging.parent, STAGING_NAME, start, remove_file, NULL);
}

int staging_claim(int file, bool may_wait)
{
    const struct flock byte = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(file, may_wait ? F_OFD_SETLKW : F_OFD_SETLK, &byte) == 0 ? 0 : -errno;
}

bool staging_is_claimed(int file)
{
    struct flock byte = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(file, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}
