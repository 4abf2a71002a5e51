/* ttlfs flush: removes keys. Directories stay, and with them their settings. */
#include "cli/run/run.h"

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
    struct place place;
    char scope[SCOPE_DIGITS + 1]; /* empty for every key */
};

static bool is_in_scope(const char *name, const char *scope)
{
    return !*scope || (run_is_entry_name(name) && strncmp(name, scope, SCOPE_DIGITS) == 0);
}

static bool visit(const struct walked *file, void *context)
{
    const struct flusher *flusher = context;
    const char *name = file->name;

    if (file->status->st_dev != flusher->place.device)
        return true;
    if (S_ISDIR(file->status->st_mode)) {
        const bool may_hold_runs =
            strcmp(name, ".") == 0 || strncmp(name, RUN_HOME, strlen(RUN_HOME)) == 0;
        return !may_hold_runs || run_cancel(&flusher->place, file->status->st_ino, flusher->scope);
    }
    return !is_in_scope(name, flusher->scope) || unlink(name) == 0;
}

static bool has_own_results(const struct place *place)
{
    char name[32];

    snprintf(name, sizeof name, RUN_HOME "%u", geteuid());
    return faccessat(place->directory, name, F_OK, 0) == 0;
}

/*
 * Under $TTLFS_SCOPE, `run` keeps to that scope, and its user may expect as much of `flush`. A
 * directory that was named and has none of their results leaves no such doubt.
 */
static bool is_ambiguous(const struct invocation *invocation, const struct place *place)
{
    const char *default_scope = getenv("TTLFS_SCOPE");

    if (!default_scope || !*default_scope || flag_value(invocation, SCOPE) ||
        flag_value(invocation, ALL))
        return false;
    return !invocation->operands[0] || has_own_results(place);
}

static int run(const struct invocation *invocation)
{
    const char *scope = flag_value(invocation, SCOPE);
    struct flusher flusher = {0};

    if (scope && flag_value(invocation, ALL))
        return FAIL("flush: --scope and --all exclude each other");
    if (scope)
        run_hash_scope(scope, flusher.scope);
    if (place_open(&flusher.place, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    if (is_ambiguous(invocation, &flusher.place))
        return FAIL("flush: TTLFS_SCOPE is set; give --scope \"$TTLFS_SCOPE\" for that scope's "
                    "results, or --all for every key");
    return walk(flusher.place.directory, visit, &flusher);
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
