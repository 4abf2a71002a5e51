/* ttlfs flush: removes keys. Directories stay, and with them their settings. */
#include "cli/run.h"

enum {
    SCOPE
};

static const struct flag flags[] = {
    [SCOPE] = {"scope", 0, "TEXT", "Only the results that 'ttlfs run' stored in this scope"},
    {NULL, 0, NULL, NULL},
};

struct flusher {
    struct place place;
    const char *scope; /* or null for every key */
};

static bool visit(const struct walked *file, void *context)
{
    const struct flusher *flusher = context;

    if (S_ISDIR(file->status->st_mode)) {
        const bool may_hold_runs = strcmp(file->path, ".") == 0 ||
                                   strncmp(basename(file->path), RUN_HOME, strlen(RUN_HOME)) == 0;
        return !may_hold_runs || run_cancel(&flusher->place, file->status->st_ino, flusher->scope);
    }
    if (file->status->st_dev != flusher->place.device ||
        (flusher->scope && !run_is_entry_name(basename(file->path), flusher->scope)))
        return true;
    return unlink(file->access_path) == 0;
}

static int run(const struct invocation *invocation)
{
    struct flusher flusher = {.scope = flag_value(invocation, SCOPE)};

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
