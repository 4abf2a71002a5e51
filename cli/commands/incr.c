/* ttlfs incr: an atomic counter. */
#include <inttypes.h>
#include <sys/xattr.h>

#include "cli/key_pin.h"

#define LONGEST_TEXT 63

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
struct settings {
    const char *ttl;
    const char *pin;
};

/* Returns 0, or -1 with errno set. */
static int create(const struct key *key, int64_t count, const struct settings *settings)
{
    struct staged staged;

    if (staged_create(&staged, &key->place, "", DEFFILEMODE) != 0)
        return -1;
    const bool succeeded =
        dprintf(staged.file, "%" PRId64 "\n", count) > 0 &&
        set_attribute(staged.file, ATTRIBUTE_TTL, settings->ttl, 0) &&
        set_attribute(staged.file, ATTRIBUTE_PIN, settings->pin, 0) &&
        staged_publish(&staged, &key->place, key->place.directory, key->name, false) == 0;
    if (succeeded)
        key_pin_if_expiring(key, staged.file);
    close(staged.file);
    return succeeded ? 0 : -1;
}

/*
 * A counter may have been made without --ttl, as by a refund that came after its window. Left so,
 * a rate limit would block for good. Returns 0, or -1 after a report.
 */
static int supply_ttl(const struct key *key, int file, const struct settings *settings)
{
    if (!settings->ttl)
        return 0;
    if (set_attribute(file, ATTRIBUTE_TTL, settings->ttl, XATTR_CREATE) &&
        set_attribute(file, ATTRIBUTE_PIN, settings->pin, 0)) {
        key_pin_if_expiring(key, file);
        return 0;
    }
    /* These mean that it has a TTL, or has just expired. */
    return errno == EEXIST || errno == ENOENT ? 0 : report("%s: %m", key->path);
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
        return report("%s does not hold a whole number of 64 bits", key->path);
    if (__builtin_add_overflow(*count, step, count))
        return report("%s would overflow 64 bits", key->path);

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

static int increment(struct key *key, int64_t step, const struct settings *settings, int64_t *count)
{
    *count = step;
    for (;; key_unlock(key)) {
        if (key_lock(key, LOCK_TO_CHANGE) != 0)
            return -1;
        /* A link could lead off the mount, or to a counter that is locked under another name. */
        const int file =
            openat(key->place.directory, key->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file >= 0)
            return add(key, file, step, count) == 0 ? supply_ttl(key, file, settings) : -1;
        if (errno == ELOOP)
            return report("%s is a symbolic link; name the counter itself", key->path);
        if (errno == ENOENT && create(key, step, settings) == 0)
            return 0;
        if (errno != EEXIST) /* Another user or program has just made it. */
            return report("%s: %m", key->path);
    }
}

static int run(const struct invocation *invocation)
{
    const char *ttl = flag_value(invocation, TTL);
    const struct settings settings = {ttl, flag_value(invocation, NO_PIN) ? "0" : NULL};
    const char *amount = invocation->operands[1];
    int64_t step = 1;
    int64_t count;
    struct key key;

    if (amount && parse_integer(amount, 10, INT64_MIN, INT64_MAX, &step) != 0)
        return FAIL("incr: '%s' is not a whole number of 64 bits", amount);
    if ((ttl && read_duration("--ttl", ttl, false, &(int64_t){0}) != 0) ||
        key_open(&key, invocation->operands[0]) != 0)
        return STATUS_FAILED;

    if (increment(&key, step, &settings, &count) != 0)
        return STATUS_FAILED;
    key_unlock(&key); /* A slow reader of the output must not hold up other callers. */
    printf("%" PRId64 "\n", count);
    return EXIT_SUCCESS;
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
