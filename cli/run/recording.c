#include "cli/run/recording.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/home/choice.h"
#include "cli/home/usage.h"
#include "cli/run/expiry.h"
#include "cli/run/explain.h"
#include "cli/run/label.h"
#include "common/clock.h"
#include "common/report.h"
#include "common/util.h"

/* Warns of a negative errno, and returns -1. */
static int warn(const struct recording *recording, int error)
{
    if (error == -EDEADLK)
        return report(
            "the same command is waiting for input; --stdin tells the two apart" NOT_CACHED);

    const bool is_crowded = error == -ENOSPC && recording->old_entry >= 0;
    return report("cannot write to %s: %s%s" NOT_CACHED, recording->home->path, strerror(-error),
                  is_crowded ? " beside the old result, which --forget drops" : "");
}

static void do_nothing(int number)
{
    (void)number;
}

/*
 * Makes a write past `ulimit -f` fail, rather than kill this process. The signal is caught and not
 * ignored, since the program would inherit its being ignored.
 */
static void survive_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        (void)signal(SIGXFSZ, SIG_IGN);
}

int recording_open(struct recording *recording, struct home *home, const struct request *request,
                   enum lock_manner manner)
{
    *recording =
        (struct recording){.request = request, .home = home, .staged.file = -1, .old_entry = -1};

    survive_size_limit();
    report_adding(NOT_CACHED);
    const bool has_home = choice_make(home, request) == 0;
    report_adding("");
    if (!has_home)
        return -1;
    if (request->key.is_shared && !home->is_shared)
        report("%s is not a share= mount, so the result stays on this host", request->directory);

    const int error = lock_take(home, request, manner);
    return error && error != -EAGAIN ? warn(recording, error) : error;
}

void recording_keep_old(struct recording *recording, const struct entry *old)
{
    recording->old_entry = old->file;
}

int recording_start(struct recording *recording, struct entry *entry)
{
    const struct request *request = recording->request;
    const struct home *home = recording->home;
    char prefix[STAGED_PREFIX_SIZE];
    struct label label;

    label_make(&label, request->invocation->program, &request->key);
    staging_prefix(home->staging, request->key.name, prefix);
    int error = home->backend->stage(home, prefix, &label, &recording->staged);
    if (error)
        return warn(recording, error);
    recording->expiry_file = expiry_file_create();
    if (recording->expiry_file < 0)
        return warn(recording, recording->expiry_file);
    error = lock_tell_descendants(request->key.name);
    if (error)
        return warn(recording, error);

    if (!request->input_is_in_key)
        recording->input_file = input_identify();
    recording->entry = entry;
    entry_begin(entry, recording->staged.file, request->key.name, &label);
    clock_update(&recording->start);
    return 0;
}

/* Returns 0, or -1 after a warning if the entry has outgrown its home. */
static int check_size(const struct recording *recording)
{
    if (usage_of_size(recording->entry->size) <= recording->home->size_bytes)
        return 0;
    return report(
        "the output is too large for %s; size= in TTLFS_OPTIONS sets the limit" NOT_CACHED,
        recording->home->path);
}

void recording_append(struct recording *recording, int stream, const char *data, size_t length)
{
    if (recording->staged.file < 0)
        return;
    const int error = entry_append(recording->entry, stream, data, length);
    if ((error ? warn(recording, error) : check_size(recording)) != 0)
        recording_close(recording);
}

/* Returns 0, or -1 after a warning if the result may not be what its key stands for. */
static int check_key(const struct request *request, enum input_level input)
{
    if (input == INPUT_USED)
        return report("the command may have read its input, so the result is not cached; "
                      "give --stdin to cache by input, or </dev/null if it needs none");

    const char *changed = run_key_changed_file(&request->key);
    return changed ? report("%s changed while the command ran" NOT_CACHED, changed) : 0;
}

/* Whether a run that began later has been stored, as it can be once the lock has been lost. */
static bool was_overtaken(const struct recording *recording)
{
    static struct entry other;

    return lock_is_lost() &&
           entry_peek(&other, recording->home->directory, recording->request->key.name) &&
           entry_start(&other) > recording->start.wall_ns;
}

static int publish(struct recording *recording, const struct result *result)
{
    const struct home *home = recording->home;
    char lifetime[EXPLAINED_TIME_SIZE];

    int error = entry_end(recording->entry, result);
    if (!error && check_size(recording) != 0)
        return -1;
    if (!error)
        error = home->backend->publish(home, &recording->staged, recording->request->key.name,
                                       recording->entry);

    /* A run is cancelled by the removal of its staged file, which is no failure. */
    if (error == -ENOENT)
        explain("not stored: a flush or a --forget came while the command ran");
    else if (error)
        return warn(recording, error);
    else
        explain("stored for %s in %s", explain_time(result->lifetime_ns, lifetime), home->path);
    return 0;
}

int recording_store(struct recording *recording, int status, enum input_level input)
{
    const struct request *request = recording->request;

    if (recording->staged.file < 0 || check_key(request, input) != 0)
        return -1;
    const int64_t asked_ns = status == 0 ? request->ttl_ns : request->failure_ttl_ns;
    const int64_t declared_ns = expiry_file_read(recording->expiry_file);
    const struct result result = {
        .status = status,
        .input = input,
        .input_file = recording->input_file,
        .run_ns = clock_boot_ns() - recording->start.boot_ns,
        .lifetime_ns = MIN(asked_ns, declared_ns),
    };

    if (result.lifetime_ns <= 0)
        explain("not stored: $TTLFS_EXPIRES_FILE leaves it no time");
    else if (was_overtaken(recording))
        explain("not stored: a later run has been");
    else
        return publish(recording, &result);
    return 0;
}

void recording_close(struct recording *recording)
{
    const struct home *home = recording->home;

    if (recording->staged.file >= 0) {
        /* This fails if the file has been published, as its name is random. */
        if (!home->backend->removes_closed_files)
            (void)unlinkat(home->staging.parent, recording->staged.path, 0);
        close(recording->staged.file);
    }
    if (recording->old_entry >= 0)
        close(recording->old_entry);
    recording->staged.file = recording->old_entry = -1;
    lock_release();
}
