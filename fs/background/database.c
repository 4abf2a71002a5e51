#include "fs/background/database.h"

#include <inttypes.h>
#include <libgen.h>
#include <signal.h>

#include "common/report.h"
#include "fs/fs.h"

/* Like realpath, for a file that need not exist. Returns 0, or -1 with errno set. */
static int resolve_file(const char *path, char resolved[static PATH_MAX])
{
    char copy[PATH_MAX];
    char directory[PATH_MAX];

    if (realpath(path, resolved))
        return 0;
    if (errno != ENOENT)
        return -1;
    snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), directory))
        return -1;
    snprintf(copy, sizeof copy, "%s", path);
    errno = ENAMETOOLONG;
    return snprintf(resolved, PATH_MAX, "%s/%s", directory[1] ? directory : "", basename(copy)) <
                   PATH_MAX
               ? 0
               : -1;
}

static bool is_inside(const char *path, const char *directory)
{
    const size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || length == 1);
}

/* The signals to stop are blocked, for the request loop to read, so one shows as pending. */
static bool is_asked_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && !sigisemptyset(&pending);
}

static bool watch(void *context, const char *job, uint64_t done, uint64_t total)
{
    if (!progress_is_due(context))
        return true;
    progress_show(context, job, done, total);
    return !is_asked_to_stop();
}

int database_load(struct fs *fs)
{
    struct database *database = &fs->database;
    const char *given = fs->options.persist_path;

    if (!*given)
        return 0;
    if (resolve_file(given, database->path) != 0)
        return report("cannot use %s: %m%s", given, errno == ENOENT ? "; make its directory" : "");
    if (is_inside(database->path, fs->path))
        return report("cannot use %s: it is inside the mount; name a file outside %s",
                      database->path, fs->path);

    struct progress progress = progress_begin();
    const struct watcher watcher = {watch, &progress};
    int error = persist_open(database->path, &watcher, &database->persist);

    fs_lock(fs);
    if (!error)
        error = persist_load(database->persist, fs->store, &watcher);
    fs_unlock(fs);
    progress_end(&progress);
    if (error)
        return report("cannot use %s: %s", database->path, persist_explain(error));

    const char *loss = persist_explain_loss(database->persist);
    if (loss)
        report("%s was loaded, but %s", database->path, loss);

    const uint64_t evicted = store_evictions(fs->store);
    if (evicted > 0 && !fs->options.has_given_size) /* Leaving size= out must not cost keys. */
        return report("cannot use %s: it holds more than the default size; give size=",
                      database->path);
    if (evicted > 0)
        report("%s is larger than size=, so %" PRIu64 " of its keys were evicted", database->path,
               evicted);
    return 0;
}

int database_close(struct fs *fs, bool were_files_closed)
{
    struct database *database = &fs->database;
    int error = 0;

    if (!database->persist)
        return 0;
    if (writer_has_started(fs)) {
        struct progress progress = progress_begin();

        fs_lock(fs);
        persist_prepare_last_round(fs->store, were_files_closed);
        error = writer_save_all(fs, &progress);
        fs_unlock(fs);
        progress_end(&progress);
    }
    const int close_error = persist_close(database->persist, !error);
    database->persist = NULL;
    if (!error)
        error = close_error;
    return error ? report("cannot save to %s: %s", database->path, persist_explain(error)) : 0;
}

struct persist *database_of(const struct fs *fs)
{
    return fs->database.persist;
}

const char *database_path(const struct fs *fs)
{
    return fs->database.path;
}
