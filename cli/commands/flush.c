/* ttlfs flush: removes keys. Directories stay, and with them their settings. */
#include "cli/run/run.h"

enum {
    SCOPE
};

static const struct flag flags[] = {
    [SCOPE] = {"scope", 0, "TEXT", "Only the results that 'ttlfs run' stored in this scope"},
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
    const char *name = basename(file->path);

    if (file->status->st_dev != flusher->place.device)
        return true;
    if (S_ISDIR(file->status->st_mode)) {
        const bool may_hold_runs =
            strcmp(name, ".") == 0 || strncmp(name, RUN_HOME, strlen(RUN_HOME)) == 0;
        return !may_hold_runs || run_cancel(&flusher->place, file->status->st_ino, flusher->scope);
    }
    return !is_in_scope(name, flusher->scope) || unlink(file->access_path) == 0;
}

static int run(const struct invocation *invocation)
{
    const char *scope = flag_value(invocation, SCOPE);
    struct flusher flusher = {0};

    if (scope)
        run_hash_scope(scope, flusher.scope);
    if (place_open(&flusher.place, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    return walk(flusher.place.directory, visit, &flusher);
}

const struct command flush_command = {
    .name = "flush",
    .synopsis = "[--scope TEXT] [DIR]",
    .summary = "Remove every key below a directory",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
