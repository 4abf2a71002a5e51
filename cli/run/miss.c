/* Running the command and storing its result. Nothing that goes wrong with the cache fails it. */
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include "cli/run/run.h"

/* The names of the entries that a command is being run for, so that it never waits for itself. */
#define RUNNING_VARIABLE "TTLFS_RUNNING"

/* In the staging place: the home's inode, so that a flush can tell whose it is, and the name. */
#define OUTPUT_PREFIX "out-%jx-"

struct runner {
    const struct run *run;
    struct entry *entry;
    struct place place;
    int home;
    ino_t home_inode;
    int64_t start_wall_ns;
    struct staged output; /* Its file is -1 once the result cannot be stored. */
    int old_entry;        /* or -1; kept open so that the new one does not evict it */
    int expires_file;
    int output_error; /* in writing to the caller */
};

bool run_find(const struct run *run, struct entry *entry, int64_t oldest_ns)
{
    if (!entry_open(entry, run))
        return false;

    const struct entry_header *header = &entry->header;
    const int64_t age_ns = entry_age(entry);
    if (age_ns < oldest_ns && header->input >= run->input && input_matches(&header->input_file) &&
        (header->status == 0 || age_ns < run->failure_ttl_ns))
        return true;
    close(entry->file);
    return false;
}

int run_uncached(const struct run *run)
{
    report_adding("");
    if (setenv("TTLFS_EXPIRES_FILE", "/dev/null", true) != 0)
        return FAIL("%m");
    return child_exec(run->invocation->program);
}

/* Returns 0, or -1 with errno set. */
static int open_home(struct runner *runner, bool create)
{
    const int how = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    const int directory = runner->place.directory;
    struct stat status;
    char name[32];

    /* Really open, and not by O_PATH, so that it is not evicted as an empty directory. */
    snprintf(name, sizeof name, RUN_HOME "%u", geteuid());
    runner->home = openat(directory, name, how);
    if (runner->home < 0 && errno == ENOENT && create &&
        (mkdirat(directory, name, S_IRWXU) == 0 || errno == EEXIST))
        runner->home = openat(directory, name, how);
    if (runner->home < 0 || fstat(runner->home, &status) != 0)
        return -1;
    runner->home_inode = status.st_ino;
    errno = EPERM;
    return status.st_uid == geteuid() ? 0 : -1;
}

static int create_output(struct runner *runner)
{
    char prefix[NAME_MAX / 2];

    snprintf(prefix, sizeof prefix, OUTPUT_PREFIX "%s-", (uintmax_t)runner->home_inode,
             runner->run->name);
    return staged_create(&runner->output, &runner->place, prefix, S_IRUSR | S_IWUSR);
}

static int set_environment(struct runner *runner)
{
    char self[32] = "";
    char *text;

    /* In memory and not on the mount, where the command's write could fail. */
    runner->expires_file = memfd_create("expires", MFD_CLOEXEC);
    if (runner->expires_file < 0 || readlink("/proc/self", self, sizeof self - 1) < 0 ||
        asprintf(&text, "/proc/%s/fd/%d", self, runner->expires_file) < 0)
        return -1;
    int result = setenv("TTLFS_EXPIRES_FILE", text, true);
    free(text);

    if (result != 0 ||
        asprintf(&text, "%s:%s", runner->run->name, getenv(RUNNING_VARIABLE) ?: "") < 0)
        return -1;
    result = setenv(RUNNING_VARIABLE, text, true);
    free(text);
    return result;
}

static void release(struct runner *runner)
{
    if (runner->output.file < 0)
        return;
    close(runner->output.file);
    if (runner->old_entry >= 0)
        close(runner->old_entry);
    lock_release(); /* Those who wait may as well start. */
    close(runner->home);
    place_close(&runner->place);
    runner->output.file = -1;
}

static void report_failed_write(const struct runner *runner)
{
    const bool is_crowded = errno == ENOSPC && runner->old_entry >= 0;

    report("cannot write to %s: %m%s" NOT_CACHED, runner->run->directory,
           is_crowded ? " beside the old result, which --forget drops" : "");
}

static bool take_output(void *context, int stream, const char *data, size_t length)
{
    struct runner *runner = context;

    if (!lock_write_or_yield(stream, data, length)) {
        runner->output_error = errno;
        return false;
    }
    if (runner->output.file >= 0 && !entry_append(runner->entry, stream, data, length)) {
        report_failed_write(runner);
        release(runner);
    }
    return true;
}

/* Reads a date, or a duration from `start_ns`. One that is too far off to be set gives NEVER. */
static bool read_expiry(const char *text, int64_t start_ns, int64_t *wall_ns)
{
    int64_t duration_ns = NEVER;

    *wall_ns = NEVER;
    if (parse_date(text, start_ns, wall_ns) != -EINVAL)
        return true;
    const int error = parse_duration(text, &duration_ns);
    *wall_ns = time_after(start_ns, duration_ns);
    return !error || (error == -ERANGE && !is_unix_time(text));
}

/* How long the command said that its result is good for: NEVER if it said nothing. */
static int64_t declared_life(int expires_file)
{
    struct instant now = {0};
    struct stat status;
    char bytes[256];
    char text[sizeof bytes] = "";
    int64_t expiry_ns;

    const ssize_t length = pread(expires_file, bytes, sizeof bytes, 0);
    if (length == 0)
        return NEVER;
    clock_update(&now);
    if (length > 0 && fstat(expires_file, &status) == 0 &&
        text_from_bytes(bytes, (size_t)length, text, sizeof text) == 0) {
        /* A duration counts from when it was written. */
        const int64_t written_ns = MIN(time_from_timespec(status.st_mtim), now.wall_ns);
        if (read_expiry(text, written_ns, &expiry_ns))
            return expiry_ns == NEVER ? NEVER : expiry_ns - now.wall_ns;
    }
    report("TTLFS_EXPIRES_FILE: '%s' is neither a date nor a duration" NOT_CACHED, text);
    return 0;
}

/* Without the lock, a run that began later may have been stored first. */
static bool was_overtaken(const struct runner *runner)
{
    struct stat status;

    return lock_was_yielded() && fstatat(runner->home, runner->run->name, &status, 0) == 0 &&
           time_from_timespec(status.st_mtim) > runner->start_wall_ns;
}

static void store(const struct runner *runner, int status, enum input_level input)
{
    const struct run *run = runner->run;
    const int file = runner->output.file;
    char description[LONGEST_DESCRIPTION];
    char ttl[TIME_TEXT_SIZE];

    if (input == INPUT_USED) {
        report("the command may have read its input, so the result is not cached; "
               "give --stdin to cache by input, or </dev/null if it needs none");
        return;
    }
    const int64_t declared_ns = declared_life(runner->expires_file);
    const int64_t ttl_ns = MIN(status == 0 ? run->ttl_ns : run->failure_ttl_ns, declared_ns);
    if (ttl_ns <= 0 || was_overtaken(runner))
        return;

    format_duration(ttl_ns, ttl);
    const size_t described = run_describe(run->invocation->program, description);
    if (set_attribute(file, ATTRIBUTE_TTL, ttl, 0) &&
        fsetxattr(file, RUN_COMMAND_ATTRIBUTE, description, described, 0) == 0 &&
        entry_end(runner->entry, status, input) &&
        staged_publish(&runner->output, &runner->place, runner->home, run->name, true) == 0)
        return;
    if (errno != ENOENT) /* That is a flush or a --forget at work. */
        report_failed_write(runner);
}

static void do_nothing(int number)
{
    (void)number;
}

/* Under `ulimit -f` a large entry must only fail. An ignored signal would pass to the command. */
static void survive_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        (void)signal(SIGXFSZ, SIG_IGN);
}

static int execute(struct runner *runner, bool stores_failures)
{
    const struct run *run = runner->run;
    const struct child_job job = {run->invocation->program, true, take_output, runner};
    struct child_outcome outcome;
    struct input_watch watch;
    struct instant now = {0};

    clock_update(&now);
    runner->start_wall_ns = now.wall_ns;
    survive_size_limit();
    entry_begin(runner->entry, runner->output.file, run);
    if (!run->input_is_in_key)
        input_watch_begin(&watch);
    if (child_run(&job, &outcome) != 0)
        return STATUS_FAILED;

    const enum input_level input = run->input_is_in_key ? run->input : input_watch_end(&watch);
    const bool has_run = outcome.status != STATUS_CANNOT_RUN && outcome.status != STATUS_NOT_FOUND;
    if (runner->output.file >= 0 && outcome.is_whole &&
        (outcome.status == 0 || (stores_failures && has_run)))
        store(runner, outcome.status, input);
    release(runner);

    if (runner->output_error && (runner->output_error != EPIPE || outcome.status == 0))
        return output_failure(runner->output_error);
    return outcome.signal ? die_by_signal(outcome.signal) : outcome.status;
}

/* Whether an entry that another caller has just stored leaves the background nothing to do. */
static bool is_fresh_enough(const struct run *run, const struct entry *entry,
                            enum run_motive motive)
{
    const bool only_if_needed =
        motive == FOR_STALENESS ||
        (motive == FOR_WARMING && flag_value(run->invocation, RUN_CACHED_ONLY));

    return only_if_needed && entry_age(entry) < run->stale_ns;
}

int run_and_store(const struct run *run, struct entry *entry, enum run_motive motive)
{
    const bool is_awaited = motive == FOR_A_MISS || motive == BY_FORCE;
    struct runner runner = {.run = run, .entry = entry, .old_entry = -1};

    if (strstr(getenv(RUNNING_VARIABLE) ?: "", run->name))
        return is_awaited ? run_uncached(run) : EXIT_SUCCESS;

    report_adding(NOT_CACHED);
    if ((!flag_value(run->invocation, RUN_DIR) && place_default((char[PATH_MAX]){0}, true) != 0) ||
        place_open_or_mount(&runner.place, run->directory) != 0)
        return is_awaited ? run_uncached(run) : STATUS_FAILED;
    report_adding("");

    bool is_ready = open_home(&runner, true) == 0 && lock_take(&runner.place, run, is_awaited) == 0;
    const bool found = is_ready && run_find(run, entry, run->ttl_ns);
    if (found && motive == FOR_A_MISS) {
        lock_release();
        return entry_replay(entry);
    }
    if (found)
        runner.old_entry = entry->file;
    if (found && is_fresh_enough(run, entry, motive))
        return EXIT_SUCCESS;

    is_ready = is_ready && create_output(&runner) == 0 && set_environment(&runner) == 0;
    if (!is_ready) {
        if (errno == EDEADLK)
            report("the same command is waiting for input; --stdin tells the two apart" NOT_CACHED);
        else
            report_failed_write(&runner);
        return is_awaited ? run_uncached(run) : STATUS_FAILED;
    }
    /* A refresh that fails leaves a good result where it is. */
    return execute(&runner, run->failure_ttl_ns > 0 && !(found && entry->header.status == 0));
}

int run_forget(const struct run *run)
{
    struct runner runner = {.run = run};

    if (!place_try_open(&runner.place, run->directory) ||
        (open_home(&runner, false) != 0 && errno == ENOENT))
        return EXIT_SUCCESS; /* Where there is no cache, there is no entry. */

    /* The run in progress first, or it could finish between the two. */
    if (runner.home < 0 || !run_cancel(&runner.place, runner.home_inode, run->name) ||
        (unlinkat(runner.home, run->name, 0) != 0 && errno != ENOENT))
        return FAIL("cannot remove the entry from %s: %m", run->directory);
    return EXIT_SUCCESS;
}

bool run_cancel(const struct place *place, ino_t home, const char *prefix)
{
    const int staging = openat(place->control, CONTROL_STAGING_NAME, O_DIRECTORY | O_CLOEXEC);
    DIR *listing = staging < 0 ? NULL : fdopendir(staging);
    if (!listing)
        return false;

    char start[NAME_MAX / 2];
    snprintf(start, sizeof start, OUTPUT_PREFIX "%s", (uintmax_t)home, prefix);
    bool succeeded = true;
    for (const struct dirent *file; succeeded && (file = readdir(listing));) {
        if (strncmp(file->d_name, start, strlen(start)) == 0)
            succeeded = unlinkat(staging, file->d_name, 0) == 0 || errno == ENOENT;
    }
    closedir(listing);
    return succeeded;
}
