/* ttlfs set: a value and its settings appear in one step, or not at all. */
#include "cli/key_pin.h"

enum {
    TTL,
    EXPIRES,
    PIN,
    NO_PIN,
    NX,
    IF_VALUE
};

static const struct flag flags[] = {
    [TTL] = {"ttl", 0, "DUR", "Expire this long from now"},
    [EXPIRES] = {"expires", 0, "DATE", "Expire at this date"},
    [PIN] = {"pin", 0, NULL, "Never evict it"},
    [NO_PIN] = {"no-pin", 0, NULL, "Let it be evicted, even if --nx makes it"},
    [NX] = {"nx", 0, NULL, "Only if the key is absent; with CMD, callers share one run"},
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

    if (invocation->program && invocation->operand_count > 1)
        return report("set: give either '%s' or a command, not both", invocation->operands[1]);
    if (ttl && date)
        return report("set: --ttl and --expires exclude each other");
    if (flag_value(invocation, NX) && flag_value(invocation, IF_VALUE))
        return report("set: --nx and --if-value exclude each other");
    if (flag_value(invocation, PIN) && flag_value(invocation, NO_PIN))
        return report("set: --pin and --no-pin exclude each other");
    if (ttl)
        return read_duration("--ttl", ttl, true, &(int64_t){0});
    return date ? check_date("--expires", date) : 0;
}

/* Reports errno, and returns the status to exit with. */
static int explain(const struct setter *setter)
{
    if (errno == ENOSPC && setter->old_file >= 0)
        return FAIL("%s: %m for the new value beside the old, which is kept; delete that first, "
                    "or raise the mount's size",
                    setter->key.path);
    return FAIL("%s: %m", setter->key.path);
}

static bool take_value(void *context, int stream, const char *data, size_t length)
{
    struct setter *setter = context;

    (void)stream;
    setter->has_failed = !write_all(setter->staged.file, data, length);
    if (setter->has_failed)
        (void)explain(setter);
    return !setter->has_failed;
}

/* Returns the status to exit with. */
static int write_value(struct setter *setter)
{
    const char *value = setter->invocation->operands[1];
    const struct child_job job = {setter->invocation->program, false, take_value, setter};
    struct child_outcome outcome;

    if (value)
        return take_value(setter, 0, value, strlen(value)) ? EXIT_SUCCESS : STATUS_FAILED;
    if (!job.program)
        return drain_input(take_value, setter) == 0 ? EXIT_SUCCESS : STATUS_FAILED;

    if (child_run(&job, &outcome) != 0 || setter->has_failed)
        return STATUS_FAILED;
    if (outcome.signal)
        return die_by_signal(outcome.signal);
    if (outcome.status == 0 && !outcome.is_whole)
        return FAIL("%s is not set: %s was interrupted, or its output cut off", setter->key.path,
                    job.program[0]);
    return outcome.status;
}

static bool apply_settings(const struct invocation *invocation, int file)
{
    return set_attribute(file, ATTRIBUTE_TTL, flag_value(invocation, TTL), 0) &&
           set_attribute(file, ATTRIBUTE_EXPIRES, flag_value(invocation, EXPIRES), 0) &&
           set_attribute(file, ATTRIBUTE_PIN, flag_value(invocation, PIN) ? "1" : NULL, 0) &&
           set_attribute(file, ATTRIBUTE_PIN, flag_value(invocation, NO_PIN) ? "0" : NULL, 0);
}

/* As with `>`, an old file keeps its mode, and its owner and group if it can. */
static bool take_mode_and_group(const struct setter *setter)
{
    const struct key *key = &setter->key;
    const int file = setter->staged.file;
    struct stat status;

    if (fstatat(key->place.directory, key->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
        /* If the owner and group cannot be kept, the group's rights are not given to another. */
        const bool keeps_group = fchown(file, status.st_uid, status.st_gid) == 0 ||
                                 fchown(file, (uid_t)-1, status.st_gid) == 0;
        return fchmod(file, status.st_mode & (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO)) == 0;
    }
    return true;
}

/* How --nx exits when the key is there. With a command, that is all that the caller asked for. */
static int status_if_present(const struct invocation *invocation)
{
    return invocation->program ? EXIT_SUCCESS : STATUS_UNMET;
}

static int publish(struct setter *setter)
{
    const struct invocation *invocation = setter->invocation;
    struct key *key = &setter->key;
    const char *old = flag_value(invocation, IF_VALUE);
    const bool only_if_absent = flag_value(invocation, NX);
    const int file = setter->staged.file;

    if (key_lock(key, LOCK_TO_CHANGE) < 0)
        return STATUS_FAILED;
    const int matches = old ? key_has_value(key, old) : 1;
    if (matches <= 0)
        return matches < 0 ? STATUS_FAILED : STATUS_UNMET;

    if (!apply_settings(invocation, file) || !take_mode_and_group(setter) ||
        staged_publish(&setter->staged, &key->place, key->place.directory, key->name,
                       !only_if_absent) != 0)
        return errno == EEXIST && only_if_absent ? status_if_present(invocation) : explain(setter);

    /* With a command, --nx fills a cache. Without one, it takes a lock. */
    if (only_if_absent && !invocation->program)
        key_pin_if_expiring(key, file);
    return EXIT_SUCCESS;
}

/* Returns 1 if the key is there, 0 if not, or -1 after a report. */
static int look_up(const struct key *key, struct stat *status)
{
    if (fstatat(key->place.directory, key->name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : report("%s: %m", key->path);
    return S_ISDIR(status->st_mode) ? report("%s: %s", key->path, strerror(EISDIR)) : 1;
}

/*
 * An open file is never evicted. This opens it for writing, which is no hit and leaves its atime,
 * but not if it is a program, which nobody could run meanwhile. A key that has gone, or that we
 * may neither write nor read, is replaced all the same. Returns 0, or -1 after a report.
 */
static int keep_old_value(struct setter *setter, mode_t mode)
{
    const int how = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    const struct key *key = &setter->key;

    if (!S_ISREG(mode))
        return 0;
    if (!(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        setter->old_file = openat(key->place.directory, key->name, O_WRONLY | how);
    if (setter->old_file < 0)
        setter->old_file = openat(key->place.directory, key->name, O_RDONLY | how);
    if (setter->old_file >= 0 || errno == ENOENT || errno == ESTALE || errno == EACCES)
        return 0;
    return report("%s: %m", key->path);
}

static int run(const struct invocation *invocation)
{
    struct setter setter = {.invocation = invocation, .old_file = -1};
    struct key *key = &setter.key;
    const bool only_if_absent = flag_value(invocation, NX);
    struct stat old;

    if (check_arguments(invocation) != 0 || key_open(&setter.key, invocation->operands[0]) != 0)
        return STATUS_FAILED;

    int found = look_up(key, &old);
    if (found == 0 && only_if_absent && invocation->program)
        found = key_lock(key, LOCK_TO_COMPUTE) < 0 ? -1 : look_up(key, &old);
    if (found < 0)
        return STATUS_FAILED;
    if (found && only_if_absent)
        return status_if_present(invocation);
    if (found && keep_old_value(&setter, old.st_mode) != 0)
        return STATUS_FAILED;

    if (staged_create(&setter.staged, &key->place, "", DEFFILEMODE) != 0)
        return explain(&setter);
    const int status = write_value(&setter);
    return status == EXIT_SUCCESS ? publish(&setter) : status;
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
