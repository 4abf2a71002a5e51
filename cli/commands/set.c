/* ttlfs set: a value and its settings appear in one step, or not at all. */
#include <sys/xattr.h>

#include "cli/place.h"

enum {
    TTL,
    EXPIRES,
    PIN,
    NX,
    IF_VALUE
};

static const struct flag flags[] = {
    [TTL] = {"ttl", 0, "DUR", "Expire this long from now"},
    [EXPIRES] = {"expires", 0, "DATE", "Expire at this date"},
    [PIN] = {"pin", 0, NULL, "Never evict it"},
    [NX] = {"nx", 0, NULL, "Only if the key is absent; with CMD, callers share one run"},
    [IF_VALUE] = {"if-value", 0, "OLD", "Only if the value is OLD"},
    {NULL, 0, NULL, NULL},
};

struct setter {
    const struct invocation *invocation;
    struct key key;
    struct staged staged;
    bool has_failed;
};

static int check_arguments(const struct invocation *invocation)
{
    const char *ttl = flag_value(invocation, TTL);
    const char *date = flag_value(invocation, EXPIRES);
    struct instant now = {0};
    int64_t time_ns;

    if (invocation->program && invocation->operand_count > 1)
        return report("set: give either '%s' or a command, not both", invocation->operands[1]);
    if (ttl && date)
        return report("set: --ttl and --expires exclude each other");
    if (flag_value(invocation, NX) && flag_value(invocation, IF_VALUE))
        return report("set: --nx and --if-value exclude each other");
    if (ttl)
        return read_duration("--ttl", ttl, true, &time_ns);

    clock_update(&now);
    const int error = date ? parse_date(date, now.wall_ns, &time_ns) : 0;
    if (error == -ERANGE)
        return report("--expires: '%s' is over 100 years away", date);
    if (error)
        return report("--expires: '%s' is not a date: give ISO 8601 with a zone, such as "
                      "2027-01-02T15:04:05Z, Unix seconds, or + and a duration",
                      date);
    return 0;
}

static bool take_value(void *context, int stream, const char *data, size_t length)
{
    struct setter *setter = context;

    (void)stream;
    setter->has_failed = !write_all(setter->staged.file, data, length);
    if (setter->has_failed)
        report("%s: %m", setter->key.path);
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

static bool set_attribute(int file, const char *name, const char *value)
{
    return !value || fsetxattr(file, name, value, strlen(value), 0) == 0;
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

    if (set_attribute(file, "user.ttl", flag_value(invocation, TTL)) &&
        set_attribute(file, "user.expires", flag_value(invocation, EXPIRES)) &&
        set_attribute(file, "user.pin", flag_value(invocation, PIN) ? "1" : NULL) &&
        take_mode_and_group(setter) &&
        staged_publish(&setter->staged, &key->place, key->place.directory, key->name,
                       !only_if_absent) == 0)
        return EXIT_SUCCESS;
    if (errno == EEXIST && only_if_absent)
        return invocation->program ? EXIT_SUCCESS : STATUS_UNMET;
    return FAIL("%s: %m", key->path);
}

/* Returns 1 if the key is there, 0 if not, or -1 after a report. */
static int exists(const struct key *key)
{
    struct stat status;

    if (fstatat(key->place.directory, key->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : report("%s: %m", key->path);
    return S_ISDIR(status.st_mode) ? report("%s: %s", key->path, strerror(EISDIR)) : 1;
}

static int run(const struct invocation *invocation)
{
    struct setter setter = {.invocation = invocation};
    struct key *key = &setter.key;
    const bool only_if_absent = flag_value(invocation, NX);

    if (check_arguments(invocation) != 0 || key_open(&setter.key, invocation->operands[0]) != 0)
        return STATUS_FAILED;

    int found = exists(key);
    if (found == 0 && only_if_absent && invocation->program)
        found = key_lock(key, LOCK_TO_COMPUTE) < 0 ? -1 : exists(key);
    if (found < 0)
        return STATUS_FAILED;
    if (found && only_if_absent)
        return invocation->program ? EXIT_SUCCESS : STATUS_UNMET;

    if (staged_create(&setter.staged, &key->place, "", DEFFILEMODE) != 0)
        return FAIL("%s: %m", key->path);
    const int status = write_value(&setter);
    return status == EXIT_SUCCESS ? publish(&setter) : status;
}

const struct command set_command = {
    .name = "set",
    .synopsis = "[OPTIONS] PATH [VALUE | -- CMD...]",
    .summary = "Store a value, standard input or a command's output in one step",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 2,
    .program = PROGRAM_OPTIONAL,
    .run = run,
};
