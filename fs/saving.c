/* persist= at the daemon's start and end: finding the file, loading it, and the last save. */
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

/* Signals are blocked, for the request loop to read. */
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

int saving_load(struct fs *fs)
{
    struct writer *writer = &fs->writer;
    const char *given = fs->options.persist_path;

    if (!*given)
        return 0;
    if (resolve_file(given, writer->path) != 0)
        return report("cannot use %s: %m%s", given, errno == ENOENT ? "; make its directory" : "");
    if (is_inside(writer->path, fs->path))
        return report("cannot use %s: it is inside the mount; name a file outside %s", writer->path,
                      fs->path);

    struct progress progress = progress_begin();
    const struct watcher watcher = {watch, &progress};
    int error = persist_open(writer->path, &watcher, &writer->persist);

    fs_enter(fs);
    error = error ?: persist_load(writer->persist, fs->store, &watcher);
    fs_leave(fs);
    progress_end(&progress);
    if (error)
        return report("cannot use %s: %s", writer->path, persist_explain(error));

    const char *loss = persist_explain_loss(writer->persist);
    if (loss)
        report("%s was loaded, but %s", writer->path, loss);

    const uint64_t evicted = store_counters(fs->store)->evicted;
    if (evicted > 0 && !fs->options.has_given_size) /* A forgotten option must not cost keys. */
        return report("cannot use %s: it holds more than the default size; give size=",
                      writer->path);
    if (evicted > 0)
        report("%s is larger than size=, so %" PRIu64 " of its keys were evicted", writer->path,
               evicted);
    return 0;
}

int saving_finish(struct fs *fs, bool were_files_closed)
{
    struct writer *writer = &fs->writer;
    int error = 0;

    if (!writer->persist)
        return 0;
    if (writer->has_started) {
        struct progress progress = progress_begin();

        fs_enter(fs);
        persist_prepare_last_round(fs->store, were_files_closed);
        error = writer_save_all(fs, &progress);
        fs_leave(fs);
        progress_end(&progress);
    }
    const int close_error = persist_close(writer->persist, !error);
    writer->persist = NULL;
    error = error ?: close_error;
    return error ? report("cannot save to %s: %s", writer->path, persist_explain(error)) : 0;
}
