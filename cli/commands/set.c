/* ttlfs set: a value and its attributes appear in one step, or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "cli/keys/change.h"
#include "cli/keys/key.h"
#include "cli/keys/lock.h"
#include "cli/keys/pin.h"
#include "cli/keys/server.h"
#include "cli/keys/staged.h"
#include "cli/mount/location.h"
#include "cli/process/child.h"
#include "cli/process/io.h"
#include "cli/process/signals.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/util.h"

enum {
    TTL,
    EXPIRES,
    IDLE,
    PIN,
    NO_PIN,
    NX,
    XX,
    IF_VALUE
};

static const struct flag flags[] = {
    [TTL] = {"ttl", 0, "DUR", "Expire this long from now"},
    [EXPIRES] = {"expires", 0, "DATE", "Expire at this date"},
    [IDLE] = {"idle", 0, "DUR", "Expire once it has been unused for this long"},
    [PIN] = {"pin", 0, NULL, "Never evict it"},
    [NO_PIN] = {"no-pin", 0, NULL, "Let it be evicted, even if --nx makes it"},
    [NX] = {"nx", 0, NULL, "Only if the key is absent; with CMD, callers share one run"},
    [XX] = {"xx", 0, NULL, "Only if the key is present"},
    [IF_VALUE] = {"if-value", 0, "OLD", "Only if the value is OLD"},
    {NULL, 0, NULL, NULL},
};

struct setter {
    const struct invocation *invocation;
    struct key key;
    struct staged staged;
    int old_file; /* or -1; open until we exit, so that the new value does not evict the old */
    bool has_failed;
};

static int check_arguments(const struct invocation *invocation)
{
    const char *ttl = flag_value(invocation, TTL);
    const char *date = flag_value(invocation, EXPIRES);
    const char *idle = flag_value(invocation, IDLE);

    if (invocation->program && invocation->operand_count > 1)
        return report("set: give either '%s' or a command, not both", invocation->operands[1]);
    if (check_exclusive(invocation, TTL, EXPIRES) != 0 ||
        check_exclusive(invocation, NX, XX) != 0 ||
        check_exclusive(invocation, NX, IF_VALUE) != 0 ||
        check_exclusive(invocation, PIN, NO_PIN) != 0)
        return -1;
    if (idle && check_duration("--idle", idle, false) != 0)
        return -1;
    if (ttl)
        return check_duration("--ttl", ttl, true);
    return date ? check_date("--expires", date) : 0;
}

/* Reports a negative errno, and returns the status to exit with. */
static int explain(const struct setter *setter, int error)
{
    if (error == -ENOSPC && setter->old_file >= 0)
        return FAIL("%s: %s for the new value beside the old, which is kept; delete that first, "
                    "or raise the mount's size",
                    setter->key.path, strerror(ENOSPC));
    return FAIL("%s: %s", setter->key.path, strerror(-error));
}

static bool take_value(void *context, int stream, const char *data, size_t length)
{
    struct setter *setter = context;

    (void)stream;
    const int error = write_all(setter->staged.file, data, length);
    if (error) {
        setter->has_failed = true;
        (void)explain(setter, error);
    }
    return !error;
}

/* Writes the value to the staged file. Returns the status to exit with. */
static int write_value(struct setter *setter)
{
    const char *value = setter->invocation->operands[1];
    const struct child_job job = {
        .program = setter->invocation->program, .take = take_value, .context = setter};
    struct child_outcome outcome;

    if (value)
        return take_value(setter, 0, value, strlen(value)) ? EXIT_SUCCESS : STATUS_FAILED;
    if (!job.program)
        return drain_input(take_value, setter) == 0 ? EXIT_SUCCESS : STATUS_FAILED;

    const int64_t start_ns = clock_boot_ns();
    if (child_run(&job, &outcome) != 0 || setter->has_failed)
        return STATUS_FAILED;
    set_cost(setter->staged.file, clock_boot_ns() - start_ns);
    if (outcome.signal)
        return die_by_signal(outcome.signal);
    if (outcome.status == 0 && !outcome.is_whole)
        return FAIL("%s is not set: %s was interrupted, or its output cut off", setter->key.path,
                    job.program[0]);
    return outcome.status;
}

/* Sets the builtin attributes that the flags ask for. Returns 0 or a negative errno. */
static int set_attributes(const struct invocation *invocation, int file)
{
    const char *const attributes[][2] = {
        {ATTRIBUTE_TTL, flag_value(invocation, TTL)},
        {ATTRIBUTE_EXPIRES, flag_value(invocation, EXPIRES)},
        {ATTRIBUTE_IDLE, flag_value(invocation, IDLE)},
        {ATTRIBUTE_PIN, flag_value(invocation, PIN) ? "1" : NULL},
        {ATTRIBUTE_PIN, flag_value(invocation, NO_PIN) ? "0" : NULL},
    };

    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        const int error = set_attribute(file, attributes[i][0], attributes[i][1], 0);
        if (error)
            return error;
    }
    return 0;
}

/*
 * Gives the new file the old one's mode, and if it can its owner and group, as `>` would leave
 * them. Returns 0 or a negative errno.
 */
static int take_mode_and_group(const struct setter *setter)
{
    const struct key *key = &setter->key;
    const int file = setter->staged.file;
    struct stat old;

    if (fstatat(key->location.directory, key->name, &old, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old.st_mode))
        return 0;

    /* If the group cannot be kept, its rights are not given to another. */
    const bool keeps_group =
        fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, (uid_t)-1, old.st_gid) == 0;
    const mode_t kept = keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO;
    return fchmod(file, old.st_mode & kept) == 0 ? 0 : -errno;
}

/*
 * Returns the status of --nx when the key is there. With a program that is a success, since the
 * caller wanted only that the key has a value.
 */
static int status_if_present(const struct invocation *invocation)
{
    return invocation->program ? EXIT_SUCCESS : STATUS_UNMET;
}

/* Returns 1 if the key is there, 0 if not, or -1 after a report. */
static int look_up(const struct key *key, struct stat *status)
{
    if (!key_has_directory(key))
        return 0;
    if (fstatat(key->location.directory, key->name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return error_means_gone(-errno) ? 0 : key_explain(key, -errno);
    return S_ISDIR(status->st_mode) ? key_explain(key, -EISDIR) : 1;
}

/* The same, for when the answer decides the outcome: a copy of a server's key will not do. */
static int look_up_afresh(const struct key *key, struct stat *status)
{
    const int error = server_refresh(key);
    return error && !error_means_gone(error) ? key_explain(key, error) : look_up(key, status);
}

/* Whether the flags ask for the key to be replaced, and never made. */
static bool needs_old_key(const struct invocation *invocation)
{
    return flag_value(invocation, XX) || flag_value(invocation, IF_VALUE);
}

/*
 * Returns 1 if the key is as the flags ask, 0 if not, or -1 after a report. A server makes that
 * test itself, when the staged file is renamed.
 */
static int check_old_key(const struct invocation *invocation, const struct key *key,
                         int staged_file)
{
    const char *old = flag_value(invocation, IF_VALUE);

    if (key->location.is_shared && needs_old_key(invocation)) {
        const int error = server_require(key, staged_file, old);
        return error ? report("%s: %s", key->path, server_explain(error)) : 1;
    }
    if (old)
        return key_has_value(key, old);
    return flag_value(invocation, XX) ? look_up(key, &(struct stat){0}) : 1;
}

/* Renames the staged file over the locked key. Returns the status to exit with, or CHANGE_AGAIN. */
static int publish(struct key *key, void *context)
{
    const struct setter *setter = context;
    const struct invocation *invocation = setter->invocation;
    const bool only_if_absent = flag_value(invocation, NX);
    const int file = setter->staged.file;

    const int matches = check_old_key(invocation, key, file);
    if (matches <= 0)
        return matches < 0 ? STATUS_FAILED : STATUS_UNMET;

    int error = set_attributes(invocation, file);
    if (!error)
        error = take_mode_and_group(setter);
    if (!error)
        error = staged_publish(&setter->staged, &key->location, key->location.directory, key->name,
                               !only_if_absent);
    if (error_means_gone(error))
        return CHANGE_AGAIN;
    if (error == -ECANCELED)
        return STATUS_UNMET;
    if (error == -EEXIST && only_if_absent)
        return status_if_present(invocation);
    if (error)
        return explain(setter, error);

    /* A key that --nx makes without a program is somebody's lock, and must not be evicted. */
    if (only_if_absent && !invocation->program)
        key_pin_if_expiring(key, file);
    return EXIT_SUCCESS;
}

/*
 * Opens the old value, since an open file is never evicted. O_NONBLOCK keeps that from waiting for
 * a writer. Opening it for writing counts as no hit and leaves its atime, but would keep anybody
 * from running it, so a program is opened for reading. A key that has gone, or that we may not
 * open, is replaced all the same. Returns 0, or -1 after a report.
 */
static int keep_old_value(struct setter *setter, mode_t mode)
{
    const int how = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    const struct key *key = &setter->key;

    if (!S_ISREG(mode) || key->location.is_shared)
        return 0;
    if (!(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        setter->old_file = openat(key->location.directory, key->name, O_WRONLY | how);
    if (setter->old_file < 0)
        setter->old_file = openat(key->location.directory, key->name, O_RDONLY | how);
    if (setter->old_file >= 0 || errno == ENOENT || errno == ESTALE || errno == EACCES)
        return 0;
    return report("%s: %m", key->path);
}

/*
 * Writes the value and publishes it. Missing directories are made last, so that a program that
 * fails leaves none behind. Returns the status to exit with.
 */
static int store(struct setter *setter)
{
    const struct change change = {LOCK_TO_CHANGE, !needs_old_key(setter->invocation), publish,
                                  setter};

    const int error = staged_create(&setter->staged, &setter->key.location, "", DEFFILEMODE);
    if (error)
        return explain(setter, error);
    const int status = write_value(setter);
    return status == EXIT_SUCCESS ? key_change(&setter->key, &change) : status;
}

/*
 * For --nx with a program, under the lock to compute: the first caller runs the program, and those
 * that waited find its key. They follow the path again, since the first may have had to make the
 * directory again.
 */
static int store_if_still_absent(struct key *key, void *context)
{
    struct stat status;

    if (key_reopen(key) != 0)
        return STATUS_FAILED;
    const int found = look_up_afresh(key, &status);
    if (found < 0)
        return STATUS_FAILED;
    return found ? EXIT_SUCCESS : store(context);
}

static int run(const struct invocation *invocation)
{
    struct setter setter = {.invocation = invocation, .old_file = -1};
    struct key *key = &setter.key;
    const bool only_if_absent = flag_value(invocation, NX);
    struct stat old = {0};

    if (check_arguments(invocation) != 0 || key_open(key, invocation->operands[0]) != 0)
        return STATUS_FAILED;

    if (key->location.is_shared && flag_value(invocation, IDLE))
        return FAIL("set: %s is on a share= mount, which has no idle times; use --ttl", key->path);

    const bool is_decisive = only_if_absent || flag_value(invocation, XX);
    const int found = is_decisive ? look_up_afresh(key, &old) : look_up(key, &old);
    if (found < 0)
        return STATUS_FAILED;
    if (found && only_if_absent)
        return status_if_present(invocation);
    if (!found && flag_value(invocation, XX))
        return STATUS_UNMET;
    if (found && keep_old_value(&setter, old.st_mode) != 0)
        return STATUS_FAILED;

    if (only_if_absent && invocation->program)
        return key_change(key,
                          &(struct change){LOCK_TO_COMPUTE, true, store_if_still_absent, &setter});
    return store(&setter);
}

const struct command set_command = {
    .name = "set",
    .synopsis = "[OPTIONS] PATH [VALUE | -- CMD...]",
    .summary = "Store a value, standard input or a command's output in one step",
    .flags = flags,
    .single_flags = 1U << IF_VALUE,
    .least_operands = 1,
    .most_operands = 2,
    .ends_with_any_text = true,
    .program = PROGRAM_OPTIONAL,
    .run = run,
};
