/*
 * probe DIR CAUSE new|old: watches keys across their deadlines, and fails if one goes early or is
 * seen dead.
 *
 * A deadline is known to lie between clock readings taken around the call that set it, and only
 * calls that fall wholly outside that span are judged, so a slow machine cannot fail the check.
 * Each kind of call has keys of its own: one that reached the daemon would remove the key, and hide
 * what the kernel had cached for the others.
 */
#include <dirent.h>
#include <sys/statfs.h>

#include "tests/tools/tool.h"

#define NS_PER_MS    INT64_C(1000000)
#define OLD_AGE_MS   1100 /* The kernel may cache the name of a file that is over a second old. */
#define AMPLE_TTL_MS 400  /* longer than any lease */
#define SHORT_TTL_MS 20   /* well inside a lease */
#define AFTERMATH_MS 50
#define NAP_NS       100000

static bool by_open_with(const char *path, int flags)
{
    const int file = open(path, flags);
    return found(file, "open") && MUST(close(file)) == 0;
}

static bool by_open(const char *path)
{
    return by_open_with(path, O_RDONLY);
}

/* Needs the name alone, so only the end of a lease can stop it. */
static bool by_name(const char *path)
{
    return by_open_with(path, O_PATH);
}

static bool by_stat(const char *path)
{
    struct stat status;
    return found(stat(path, &status), "stat");
}

static bool by_access(const char *path)
{
    return found(access(path, F_OK), "access");
}

static bool by_listing(const char *path)
{
    DIR *directory = opendir(".");
    bool is_listed = false;

    if (!directory)
        err(EXIT_FAILURE, "opendir");
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        is_listed = is_listed || is(entry->d_name, path);
    if (errno)
        err(EXIT_FAILURE, "readdir");
    MUST(closedir(directory));
    return is_listed;
}

static const struct call {
    const char *name;
    bool (*finds)(const char *path);
} calls[] = {
    {"open", by_open},     {"O_PATH", by_name},     {"stat", by_stat},
    {"access", by_access}, {"listing", by_listing},
};

struct plan {
    const char *cause;
    int age_ms;
};

struct span {
    int64_t earliest_ns;
    int64_t latest_ns;
};

static void watch(const struct call *call, const char *label, struct span deadline, int64_t end_ns)
{
    int64_t before_ns;

    do {
        MUST(nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL));
        before_ns = now_ns(CLOCK_BOOTTIME);
        const bool is_there = call->finds("key");
        const int64_t after_ns = now_ns(CLOCK_BOOTTIME);

        if (is_there && before_ns >= deadline.latest_ns)
            errx(EXIT_FAILURE, "%s: seen %jd ns after its deadline", label,
                 (intmax_t)(before_ns - deadline.latest_ns));
        if (!is_there && after_ns < deadline.earliest_ns)
            errx(EXIT_FAILURE, "%s: gone %jd ns early", label,
                 (intmax_t)(deadline.earliest_ns - after_ns));
    } while (before_ns < end_ns);
}

/* Gives the key a deadline in the way that `cause` names. */
static struct span doom(const char *cause, int ttl_ms)
{
    struct statfs status;

    if (is(cause, "rename") || is(cause, "fill"))
        MUST(set_ttl(".", ttl_ms));
    const int64_t before_ns = now_ns(CLOCK_BOOTTIME);
    if (is(cause, "rename")) {
        MUST(rename("key", "away/key"));
        MUST(rename("away/key", "key"));
    } else if (is(cause, "fill")) {
        put("key", "value", 5);
        MUST(statfs(".", &status)); /* close does not wait for the daemon, but this is behind it */
    } else if (is(cause, "ahead") || is(cause, "setxattr")) {
        MUST(set_ttl("key", ttl_ms));
    } else {
        errx(EXIT_FAILURE, "CAUSE is ahead, setxattr, rename or fill");
    }
    return (struct span){before_ns + ttl_ms * NS_PER_MS,
                         now_ns(CLOCK_BOOTTIME) + ttl_ms * NS_PER_MS};
}

static void follow_one_key(int index, const void *context)
{
    const struct plan *plan = context;
    const struct call *call = &calls[index / 2];
    const bool stays_open = index % 2;
    const bool is_ahead = is(plan->cause, "ahead");
    char label[NAME_SIZE];
    char value[NAME_SIZE];

    MUST(snprintf(label, sizeof label, "%s-%s", call->name, stays_open ? "open" : "closed"));
    MUST(mkdir(label, 0700));
    MUST(chdir(label));
    MUST(mkdir("away", 0700));
    MUST(set_ttl("away", INT32_MAX));
    put("key", "value", 5);
    const int file = stays_open ? MUST(open("key", O_RDONLY)) : -1;

    if (!is_ahead)
        watch(call, label, (struct span){INT64_MAX, INT64_MAX},
              now_ns(CLOCK_BOOTTIME) + plan->age_ms * NS_PER_MS);
    const struct span deadline =
        doom(plan->cause, is_ahead ? plan->age_ms + AMPLE_TTL_MS : SHORT_TTL_MS);
    watch(call, label, deadline, deadline.latest_ns + AFTERMATH_MS * NS_PER_MS);

    if (stays_open && (read(file, value, sizeof value) != 5 || memcmp(value, "value", 5) != 0))
        errx(EXIT_FAILURE, "%s: the descriptor lost its value", label);
}

int main(int argc, char **argv)
{
    if (argc != 4 || !(is(argv[3], "new") || is(argv[3], "old")))
        errx(EXIT_FAILURE, "usage: probe DIR CAUSE new|old");
    const struct plan plan = {argv[2], is(argv[3], "old") ? OLD_AGE_MS : 0};

    MUST(chdir(argv[1]));
    return in_parallel(2 * (int)COUNT_OF(calls), follow_one_key, &plan) ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}
