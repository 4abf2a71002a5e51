/* ttlfs flush: removes keys. Directories stay, and with them their defaults. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/home/place.h"
#include "cli/home/unmounted.h"
#include "cli/keys/walk.h"
#include "cli/mount/location.h"
#include "cli/run/name.h"
#include "common/protocol.h"
#include "common/report.h"

enum {
    SCOPE,
    ALL
};

static const struct flag flags[] = {
    [SCOPE] = {"scope", 0, "TEXT", "Only the results that 'ttlfs run' stored in this scope"},
    [ALL] = {"all", 0, NULL, "Every key, even if $TTLFS_SCOPE is set"},
    {NULL, 0, NULL, NULL},
};

struct flusher {
    struct location location;
    char scope[SCOPE_DIGITS + 1]; /* empty for every key */
};

static bool is_in_scope(const char *name, const char *scope)
{
    return !*scope || (name_is_entry(name) && strncmp(name, scope, SCOPE_DIGITS) == 0);
}

static int visit(const struct walked *file, void *context)
{
    const struct flusher *flusher = context;
    const char *name = file->name;

    if (file->status->st_dev != flusher->location.device)
        return 0;
    if (S_ISDIR(file->status->st_mode)) {
        /* A run in progress would otherwise store its result just after the flush. */
        if (strcmp(name, ".") == 0 || is_run_home(name))
            return staging_cancel((struct staging){flusher->location.control, file->status->st_ino},
                                  flusher->scope);
        return 0;
    }
    if (is_in_scope(name, flusher->scope) && unlink(name) != 0)
        return -errno;
    return 0;
}

static bool has_own_results(const struct location *location)
{
    char name[RUN_HOME_SIZE];

    run_home_name(geteuid(), name);
    return faccessat(location->directory, name, F_OK, 0) == 0;
}

/*
 * Whether the user might mean either one scope or every key. Under $TTLFS_SCOPE, `run` keeps to
 * that scope, and its user may expect `flush` to. A directory that was named and has none of their
 * results leaves no such doubt.
 */
static bool is_ambiguous(const struct invocation *invocation, const struct place *place)
{
    const char *default_scope = getenv("TTLFS_SCOPE");

    if (!default_scope || !*default_scope || flag_value(invocation, SCOPE) ||
        flag_value(invocation, ALL))
        return false;
    return !invocation->operands[0] || place->has_plain_homes ||
           (place->is_on_mount && has_own_results(&place->location));
}

static int flush_home(const struct home *home, void *context)
{
    return home_flush(home, context);
}

static int run(const struct invocation *invocation)
{
    const char *scope = flag_value(invocation, SCOPE);
    struct flusher flusher = {0};
    struct place place;

    if (check_exclusive(invocation, SCOPE, ALL) != 0)
        return STATUS_FAILED;
    if (scope)
        name_hash_text(scope, flusher.scope, SCOPE_DIGITS);
    if (place_open(&place, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    if (is_ambiguous(invocation, &place))
        return FAIL("flush: TTLFS_SCOPE is set; give --scope \"$TTLFS_SCOPE\" for that scope's "
                    "results, or --all for every key");

    int status = EXIT_SUCCESS;
    if (place.has_plain_homes && unmounted_visit(place.path, true, flush_home, flusher.scope) < 0)
        status = STATUS_FAILED;
    flusher.location = place.location;
    if (place.is_on_mount && walk(place.location.directory, visit, &flusher) != EXIT_SUCCESS)
        status = STATUS_FAILED;
    return status;
}

const struct command flush_command = {
    .name = "flush",
    .synopsis = "[--scope TEXT | --all] [DIR]",
    .summary = "Remove every key below a directory",
    .flags = flags,
    .single_flags = 1U << SCOPE,
    .most_operands = 1,
    .run = run,
};
