/* ttlfs flush: removes keys. Directories stay, and with them their defaults. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/keys/walk.h"
#include "cli/mount/location.h"
#include "cli/run/home.h"
#include "cli/run/name.h"
#include "cli/run/request.h"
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
        if (strcmp(name, ".") == 0 || strncmp(name, RUN_HOME, strlen(RUN_HOME)) == 0)
            return home_cancel_runs(&flusher->location, file->status->st_ino, flusher->scope);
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
static bool is_ambiguous(const struct invocation *invocation, const struct location *location)
{
    const char *default_scope = getenv("TTLFS_SCOPE");

    if (!default_scope || !*default_scope || flag_value(invocation, SCOPE) ||
        flag_value(invocation, ALL))
        return false;
    return !invocation->operands[0] || has_own_results(location);
}

static int run(const struct invocation *invocation)
{
    const char *scope = flag_value(invocation, SCOPE);
    struct flusher flusher = {0};

    if (check_exclusive(invocation, SCOPE, ALL) != 0)
        return STATUS_FAILED;
    if (scope)
        name_hash_scope(scope, flusher.scope);
    if (location_open(&flusher.location, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    if (is_ambiguous(invocation, &flusher.location))
        return FAIL("flush: TTLFS_SCOPE is set; give --scope \"$TTLFS_SCOPE\" for that scope's "
                    "results, or --all for every key");
    return walk(flusher.location.directory, visit, &flusher);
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
