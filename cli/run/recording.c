#include "cli/run/recording.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/arguments/invocation.h"
#include "cli/mount/default.h"
#include "cli/mount/on_demand.h"
#include "cli/process/io.h"
#include "cli/run/description.h"
#include "cli/run/expiry.h"
#include "cli/run/lock.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

/* Warns of a negative errno, and returns -1. */
static int warn(const struct recording *recording, int error)
{
    if (error == -EDEADLK)
        return report(
            "the same command is waiting for input; --stdin tells the two apart" NOT_CACHED);

    const bool is_crowded = error == -ENOSPC && recording->old_entry >= 0;
    return report("cannot write to %s: %s%s" NOT_CACHED, recording->request->directory,
                  strerror(-error),
                  is_crowded ? " beside the old result, which --forget drops" : "");
}

static int open_cache(const struct request *request, struct location *location)
{
    char path[PATH_MAX];

    /* A hit does not make the default mount's parent, so a miss has to. */
    if (!flag_value(request->invocation, RUN_DIR) && default_mount_path(path, true) != 0)
        return -1;
    return on_demand_open(location, request->directory);
}

int recording_open(struct recording *recording, const struct request *request, bool may_wait)
{
    *recording = (struct recording){.request = request, .staged.file = -1, .old_entry = -1};

    report_adding(NOT_CACHED);
    const bool is_open = open_cache(request, &recording->location) == 0;
    report_adding("");
    if (!is_open)
        return -1;

    int error = home_open(&recording->home, &recording->location, true);
    if (!error)
        error = lock_take(&recording->location, request, may_wait);
    return error ? warn(recording, error) : 0;
}

void recording_keep_old(struct recording *recording, struct entry *old)
{
    recording->old_entry = entry_take_file(old);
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

int recording_start(struct recording *recording, struct entry *entry)
{
    const struct request *request = recording->request;
    struct instant now = {0};

    int error =
        home_stage_entry(&recording->home, &recording->location, request->name, &recording->staged);
    if (error)
        return warn(recording, error);
    recording->expiry_file = expiry_file_create();
    if (recording->expiry_file < 0)
        return warn(recording, recording->expiry_file);
    error = lock_tell_descendants(request->name);
    if (error)
        return warn(recording, error);

    clock_update(&now);
    recording->start_wall_ns = now.wall_ns;
    survive_size_limit();
    recording->entry = entry;
    entry_begin(entry, recording->staged.file, request);
    return 0;
}

void recording_append(struct recording *recording, int stream, const char *data, size_t length)
{
    if (recording->staged.file < 0)
        return;
    const int error = entry_append(recording->entry, stream, data, length);
    if (error) {
        warn(recording, error);
        recording_close(recording);
    }
}

/* Whether a run that began later has been stored, as it can be once the lock has been yielded. */
static bool was_overtaken(const struct recording *recording)
{
    struct stat status;

    return lock_was_yielded() &&
           fstatat(recording->home.directory, recording->request->name, &status, 0) == 0 &&
           time_from_timespec(status.st_mtim) > recording->start_wall_ns;
}

/* Gives the staged entry its TTL and its description. Returns 0 or a negative errno. */
static int set_attributes(const struct recording *recording, int64_t ttl_ns)
{
    const int file = recording->staged.file;
    char description[LONGEST_DESCRIPTION];
    char ttl[TIME_TEXT_SIZE];

    format_duration(ttl_ns, ttl);
    const int error = set_attribute(file, ATTRIBUTE_TTL, ttl, 0);
    if (error)
        return error;
    const size_t length = description_make(recording->request->invocation->program, description);
    return fsetxattr(file, RUN_COMMAND_ATTRIBUTE, description, length, 0) == 0 ? 0 : -errno;
}

void recording_store(struct recording *recording, int status, enum input_level input)
{
    const struct request *request = recording->request;

    if (recording->staged.file < 0)
        return;
    if (input == INPUT_USED) {
        report("the command may have read its input, so the result is not cached; "
               "give --stdin to cache by input, or </dev/null if it needs none");
        return;
    }
    const int64_t asked_ns = status == 0 ? request->ttl_ns : request->failure_ttl_ns;
    const int64_t declared_ns = expiry_file_read(recording->expiry_file);
    const int64_t ttl_ns = MIN(asked_ns, declared_ns);
    if (ttl_ns <= 0 || was_overtaken(recording))
        return;

    int error = set_attributes(recording, ttl_ns);
    if (!error)
        error = entry_end(recording->entry, status, input);
    if (!error)
        error = staged_publish(&recording->staged, &recording->location, recording->home.directory,
                               request->name, true);

    /* A flush or a --forget cancels a run by removing its staged file, which is no failure. */
    if (error && error != -ENOENT)
        warn(recording, error);
}

void recording_close(struct recording *recording)
{
    if (recording->staged.file < 0)
        return;
    close(recording->staged.file);
    if (recording->old_entry >= 0)
        close(recording->old_entry);
    lock_release();
    close(recording->home.directory);
    location_close(&recording->location);
    recording->staged.file = -1;
}
