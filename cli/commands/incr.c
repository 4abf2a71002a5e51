/* ttlfs incr: an atomic counter. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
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
#include "cli/process/io.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

#define LONGEST_TEXT 63

#define NOT_A_NUMBER "%s does not hold a whole number of 64 bits"
#define OVERFLOWS    "%s would overflow 64 bits"

enum {
    TTL,
    NO_PIN
};

static const struct flag flags[] = {
    [TTL] = {"ttl", 0, "DUR", "The TTL of a counter that is new, or has none"},
    [NO_PIN] = {"no-pin", 0, NULL, "Let such a counter be evicted"},
    {NULL, 0, NULL, NULL},
};

/* For a counter that is new or has no TTL: the values of its attributes, or null for none. */
struct attributes {
    const char *ttl;
    const char *pin;
};

struct increment {
    int64_t step;
    int64_t ttl_ns; /* or 0 */
    struct attributes attributes;
    int64_t count; /* the result */
};

/* Sets the TTL with the given flags for setxattr, then the pin. Returns 0 or a negative errno. */
static int set_attributes(int file, const struct attributes *attributes, int ttl_flags)
{
    const int error = set_attribute(file, ATTRIBUTE_TTL, attributes->ttl, ttl_flags);
    return error ? error : set_attribute(file, ATTRIBUTE_PIN, attributes->pin, 0);
}

/* Makes a new counter. Returns 0 or a negative errno, which is -EEXIST if there is one by now. */
static int create(const struct key *key, int64_t count, const struct attributes *attributes)
{
    struct staged staged;

    int error = staged_create(&staged, &key->location, "", DEFFILEMODE);
    if (error)
        return error;
    if (dprintf(staged.file, "%" PRId64 "\n", count) < 0)
        error = -errno;
    if (!error)
        error = set_attributes(staged.file, attributes, 0);
    if (!error)
        error = staged_publish(&staged, &key->location, key->location.directory, key->name, false);
    if (!error)
        key_pin_if_expiring(key, staged.file);
    close(staged.file);
    return error;
}

/*
 * Gives --ttl to a counter that has no TTL. One may have been made without it, as by a decrement
 * that came after the last counter expired, and a rate limit on it would then block for good.
 * Returns 0, or -1 after a report.
 */
static int supply_ttl(const struct key *key, int file, const struct attributes *attributes)
{
    if (!attributes->ttl)
        return 0;
    const int error = set_attributes(file, attributes, XATTR_CREATE);

    /* These two errors mean that it has a TTL, or has just expired. */
    if (error == -EEXIST || error == -ENOENT)
        return 0;
    if (error)
        return key_explain(key, error);
    key_pin_if_expiring(key, file);
    return 0;
}

/* Writes in place, which leaves the deadline alone. Returns 0, or -1 after a report. */
static int add(const struct key *key, int file, int64_t step, int64_t *count)
{
    char old[LONGEST_TEXT + 1];
    char text[LONGEST_TEXT + 1];
    const ssize_t old_length = pread(file, old, sizeof old, 0);

    if (old_length < 0)
        return report("%s: %m", key->path);
    *count = 0; /* An empty file, as `: > key` leaves it, is a counter that has been reset. */
    if (old_length > 0 && (old_length > LONGEST_TEXT ||
                           text_from_bytes(old, (size_t)old_length, text, sizeof text) != 0 ||
                           parse_integer(text, 10, INT64_MIN, INT64_MAX, count) != 0))
        return report(NOT_A_NUMBER, key->path);
    if (__builtin_add_overflow(*count, step, count))
        return report(OVERFLOWS, key->path);

    /* One write covers all of the old text, so the file is a number at every moment. */
    memset(text, '\n', sizeof text);
    const int length = snprintf(text, sizeof text, "%" PRId64 "\n", *count);
    const ssize_t padded_length = MAX(length, old_length);
    text[length] = '\n';
    if (pwrite(file, text, (size_t)padded_length, 0) != padded_length ||
        (length < padded_length && ftruncate(file, length) != 0))
        return report("%s: %m", key->path);
    return 0;
}

static int add_on_server(const struct key *key, struct increment *increment)
{
    const int error = server_increment(key, increment->step, increment->ttl_ns, &increment->count);

    if (error_means_gone(error))
        return CHANGE_AGAIN;
    if (error == -EDOM)
        return FAIL(NOT_A_NUMBER, key->path);
    if (error == -EOVERFLOW)
        return FAIL(OVERFLOWS, key->path);
    return error ? FAIL("%s: %s", key->path, strerror(-error)) : EXIT_SUCCESS;
}

/* Adds to the locked counter, or makes it. Returns the status to exit with, or CHANGE_AGAIN. */
static int add_or_create(struct key *key, void *context)
{
    struct increment *increment = context;

    if (key->location.is_shared)
        return add_on_server(key, increment);

    /*
     * A link is refused: it could lead off the mount, or to a counter locked under another name.
     * The open blocks, so that the daemon can make it wait for a writer. It cannot hang on a FIFO,
     * since Linux opens one at once to both read and write.
     */
    const int file = openat(key->location.directory, key->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0) {
        const bool is_done = add(key, file, increment->step, &increment->count) == 0 &&
                             supply_ttl(key, file, &increment->attributes) == 0;
        close(file);
        return is_done ? EXIT_SUCCESS : STATUS_FAILED;
    }
    if (errno == ELOOP)
        return FAIL("%s is a symbolic link; name the counter itself", key->path);
    if (!error_means_gone(-errno))
        return FAIL("%s: %m", key->path);

    increment->count = increment->step;
    const int error = create(key, increment->count, &increment->attributes);

    /* Another user or program has just made the counter, or its directory has just gone. */
    if (error == -EEXIST || error_means_gone(error))
        return CHANGE_AGAIN;
    return error ? FAIL("%s: %s", key->path, strerror(-error)) : EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    const char *ttl = flag_value(invocation, TTL);
    const char *pin = flag_value(invocation, NO_PIN) ? "0" : NULL;
    const char *amount = invocation->operands[1];
    struct increment increment = {.step = 1, .attributes = {ttl, pin}};
    const struct change change = {LOCK_TO_CHANGE, true, add_or_create, &increment};
    struct key key;

    if (amount && parse_integer(amount, 10, INT64_MIN, INT64_MAX, &increment.step) != 0)
        return FAIL("incr: '%s' is not a whole number of 64 bits", amount);
    if ((ttl && read_duration("--ttl", ttl, false, &increment.ttl_ns) != 0) ||
        key_open(&key, invocation->operands[0]) != 0)
        return STATUS_FAILED;

    /* The lock is released before printing, so that a slow reader delays no other caller. */
    const int status = key_change(&key, &change);
    if (status == EXIT_SUCCESS)
        printf("%" PRId64 "\n", increment.count);
    return status;
}

const struct command incr_command = {
    .name = "incr",
    .synopsis = "[--ttl DUR] [--no-pin] PATH [N]",
    .summary = "Add N, or 1, to a counter and print it",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
