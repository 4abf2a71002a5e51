#include "fs/background/database.h"

#include <inttypes.h>
#include <libgen.h>
#include <signal.h>

#include "common/directories.h"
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

static int find_file(struct fs *fs)
{
    struct database *database = &fs->database;
    const char *given = fs->options.persist_path;

    if (resolve_file(given, database->path) != 0)
        return report("cannot use %s: %m%s", given, errno == ENOENT ? "; make its directory" : "");
    if (is_inside(database->path, fs->path))
        return report("cannot use %s: it is inside the mount; name a file outside %s",
                      database->path, fs->path);
    return 0;
}

static int check_apart(const struct fs *fs, const char *directory)
{
    if (is_inside(directory, fs->path) || strcmp(directory, fs->path) == 0)
        return report("cannot use %s: it is inside the mount; name a directory outside %s",
                      directory, fs->path);
    if (is_inside(fs->path, directory))
        return report("cannot use %s: the mount is inside it; name a directory of its own",
                      directory);
    return 0;
}

static int refuse_directory(const char *directory, int error)
{
    if (error == -ENOTEMPTY)
        return report("cannot use %s: it has files that are not ttlfs's; name a new or empty "
                      "directory",
                      directory);
    return report("cannot use %s: %s", directory, strerror(-error));
}

/* Makes the directory of disk= if it is absent, and gives it to the store. */
static int open_directory(struct fs *fs)
{
    struct database *database = &fs->database;
    const char *given = fs->options.disk_path;
    char directory[PATH_MAX];

    /* This comes before the path is resolved too, since nothing can be made in a mount point. */
    if (check_apart(fs, given) != 0)
        return -1;
    /* Under a mask such as 177, what is made there would be closed to its own user for good. */
    umask(umask(0) & (S_IRWXG | S_IRWXO));
    const int made = directories_make(given, S_IRWXU, ACCESSPERMS);
    database->made_directories = MAX(made, 0);
    if (made < 0 || !realpath(given, directory))
        return report("cannot use %s: %m", given);
    if (check_apart(fs, directory) != 0)
        return -1;

    int error = disk_open(fs->store, directory, fs->options.memory_bytes);
    if (snprintf(database->path, PATH_MAX, "%s/" DISK_INDEX_NAME, directory) >= PATH_MAX)
        error = -ENAMETOOLONG;
    return error ? refuse_directory(directory, error) : 0;
}

/* Says what a load had to give up. Leaving a limit out must not cost keys, so that fails. */
static int report_load(const struct fs *fs)
{
    const char *path = fs->database.path;
    const char *loss = persist_explain_loss(fs->database.persist);
    const struct disk_load outcome = disk_load_outcome(fs->store);
    const bool is_for_memory = outcome.has_outgrown_memory;
    const bool has_given =
        is_for_memory ? fs->options.has_given_memory : fs->options.has_given_size;
    const char *limit = is_for_memory ? "memory" : "size";
    const uint64_t evicted = store_evictions(fs->store) - outcome.evicted_with_lost;
    const uint64_t lost =
        disk_of(fs->store) ? disk_counters(fs->store).disk_lost + outcome.evicted_with_lost : 0;

    if (loss)
        report("%s was loaded, but %s", path, loss);
    if (evicted > 0 && !has_given)
        return report("cannot use %s: it holds more than the default %s; give %s=", path, limit,
                      limit);
    if (evicted > 0)
        report("%s is larger than %s=, so %" PRIu64 " of its keys were evicted", path, limit,
               evicted);
    if (lost > 0)
        report("%" PRIu64 " of the keys in %s were dropped, because files are missing", lost, path);
    return 0;
}

int database_load(struct fs *fs)
{
    struct database *database = &fs->database;

    if (!options_have_database(&fs->options))
        return 0;
    if ((*fs->options.disk_path ? open_directory(fs) : find_file(fs)) != 0)
        return -1;

    struct progress progress = progress_begin();
    const struct watcher watcher = {watch, &progress};
    int error = persist_open(database->path, &watcher, &database->persist);

    if (!error && disk_of(fs->store) && (error = disk_list(disk_of(fs->store))) != 0) {
        progress_end(&progress);
        return refuse_directory(fs->options.disk_path, error);
    }
    fs_lock(fs);
    if (!error)
        error = persist_load(database->persist, fs->store, &watcher);
    fs_unlock(fs);
    progress_end(&progress);
    if (error)
        return report("cannot use %s: %s", database->path, persist_explain(error));
    return report_load(fs);
}

static int save_and_close(struct fs *fs, bool were_files_closed)
{
    struct database *database = &fs->database;
    int error = 0;

    if (writer_has_started(fs)) {
        struct progress progress = progress_begin();

        fs_lock(fs);
        persist_prepare_last_round(fs->store, were_files_closed);
        error = writer_save_all(fs, &progress);
        if (error == -EIO && disk_of(fs->store)) /* One lost value must not cost the others. */
            error = writer_save_all(fs, &progress);
        if (!error)
            workers_clear_up(fs);
        fs_unlock(fs);
        progress_end(&progress);
    }
    const int close_error = persist_close(database->persist, !error);
    database->persist = NULL;
    if (!error)
        error = close_error;
    return error ? report("cannot save to %s: %s", database->path, persist_explain(error)) : 0;
}

int database_close(struct fs *fs, bool were_files_closed)
{
    const int result = fs->database.persist ? save_and_close(fs, were_files_closed) : 0;

    if (!writer_has_started(fs))
        directories_remove(fs->options.disk_path, fs->database.made_directories);
    return result;
}

struct persist *database_of(const struct fs *fs)
{
    return fs->database.persist;
}

const char *database_path(const struct fs *fs)
{
    return fs->database.path;
}
