/*
 * soak DIR MILLISECONDS [groups]: 32 processes do everything at once to a few names, in a root that
 * has a TTL. It fails on a stray error, a dead key or a wrong byte, and prints how many calls were
 * made. With "groups", its directories keep gaining and losing budgets and units.
 */
#include <dirent.h>
#include <sys/mman.h>

#include "tests/tools/tool.h"

#define PROCESSES  32
#define MOST_WORDS 12000

static uint64_t dice;
static bool keeps_cut_off_values, has_groups;
static uint64_t words[MOST_WORDS + 1];

static size_t below(size_t bound)
{
    return scrambled(dice++) % bound;
}

/* Whether a call worked. A key or its directory may always be gone, and `excuse` may be 0. */
#define WORKED(call, excuse) worked(call, excuse, #call)

static bool worked(long result, int excuse, const char *call)
{
    return result >= 0 || (errno != excuse && found(result, call));
}

static const char *some_directory(void)
{
    return (const char *[]){".", ".", ".", "d0", "d1", "d0/d1"}[below(6)];
}

static const char *some_path(const char *kind, char path[static NAME_SIZE])
{
    MUST(snprintf(path, NAME_SIZE, "%s/%s-%zu", some_directory(), kind, below(4)));
    return path;
}

static size_t some_count(uint64_t bits)
{
    return 2 + scrambled(bits) % (bits % 8 ? 100 : MOST_WORDS - 2);
}

/* A whole key appears in one step. Its first word is its deadline, and the rest follow from that.
 */
static void publish(void)
{
    const int64_t deadline_ns = now_ns(CLOCK_REALTIME) + (int64_t)below(30000000);
    const size_t count = some_count((uint64_t)deadline_ns);
    char staged[NAME_SIZE];
    char path[NAME_SIZE];
    char date[NAME_SIZE];

    for (size_t i = 0; i < count; i++)
        words[i] = (uint64_t)deadline_ns + i;
    MUST(snprintf(staged, sizeof staged, ".ttlfs/tmp/%jx", (uintmax_t)dice));
    const int length =
        MUST(snprintf(date, sizeof date, "@%jd.%09jd", (intmax_t)(deadline_ns / 1000000000),
                      (intmax_t)(deadline_ns % 1000000000)));
    const int file = open(staged, O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (!WORKED(file, ENOSPC))
        return;
    if (write(file, words, count * 8) == (ssize_t)count * 8 &&
        WORKED(fsetxattr(file, "user.expires", date, (size_t)length, 0), 0))
        WORKED(rename(staged, some_path("whole", path)), ENOSPC);
    MUST(close(file));
}

static void read_whole(void)
{
    char path[NAME_SIZE];
    const int64_t start_ns = now_ns(CLOCK_REALTIME);
    const int file = open(some_path("whole", path), O_RDONLY);

    if (!WORKED(file, 0))
        return;
    const size_t length = (size_t)MUST((int)read(file, words, sizeof words));
    if (length == 0 || length != some_count(words[0]) * 8)
        errx(EXIT_FAILURE, "%s has %zu bytes", path, length);
    for (size_t i = 0; i < length / 8; i++) {
        if (words[i] != words[0] + i)
            errx(EXIT_FAILURE, "%s has a wrong byte", path);
    }
    if ((int64_t)words[0] + 20000 < start_ns) /* The daemon follows the clock to 10 µs. */
        errx(EXIT_FAILURE, "%s was opened %jd ns after its death", path,
             (intmax_t)(start_ns - (int64_t)words[0]));
    MUST(close(file));
}

/*
 * Readers and writers take turns only while each is done within 100 ms, and without eviction a
 * value that did not fit stays. So each process notes when either last happened to it.
 */
static _Atomic int64_t *excused_ns;

static void note_if_excused(int64_t start_ns, bool has_failed)
{
    if (has_failed || now_ns(CLOCK_BOOTTIME) - start_ns > 95000000)
        *excused_ns = now_ns(CLOCK_BOOTTIME);
}

/* As `>` does, in two writes. The first word gives the length, and the rest follow from it. */
static void write_in_turn(void)
{
    char path[NAME_SIZE];
    const uint64_t first = dice;
    const size_t count = some_count(first);
    const int64_t start_ns = now_ns(CLOCK_BOOTTIME);
    const int file = open(some_path("turns", path), O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (!WORKED(file, ENOSPC))
        return;
    for (size_t i = 0; i < count; i++)
        words[i] = first + i;
    const bool is_whole = write(file, words, 8) == 8 &&
                          write(file, words + 1, count * 8 - 8) == (ssize_t)count * 8 - 8;
    note_if_excused(start_ns, !is_whole && keeps_cut_off_values);
    MUST(close(file));
}

static void read_in_turn(void)
{
    char path[NAME_SIZE];
    const int64_t start_ns = now_ns(CLOCK_BOOTTIME);
    const int file = open(some_path("turns", path), O_RDONLY);

    if (!WORKED(file, ENOSPC))
        return;
    const size_t length = (size_t)MUST((int)read(file, words, sizeof words));
    note_if_excused(start_ns, false);
    MUST(close(file));

    bool is_whole = length > 0 && length == some_count(words[0]) * 8;
    for (size_t i = 0; is_whole && i < length / 8; i++)
        is_whole = words[i] == words[0] + i;
    if (is_whole)
        return;
    MUST(usleep(300000)); /* A slow writer has yet to own up. */
    if (*excused_ns < start_ns - 500000000)
        errx(EXIT_FAILURE, "%s has %zu bytes that nobody wrote", path, length);
}

/* Plain keys are written over each other, some in place, so each word is only its own number, or a
 * hole. */
static void write_plain(void)
{
    char path[NAME_SIZE];
    const size_t count = some_count(dice);
    const int flags = O_CREAT | (below(4) ? O_WRONLY | O_TRUNC : O_RDWR);
    const int file = open(some_path("plain", path), flags, 0600);

    if (file < 0 && errno == ENOENT && *path == '.')
        errx(EXIT_FAILURE, "%s could not be made", path);
    if (!WORKED(file, ENOSPC))
        return;
    for (size_t i = 0; i < count; i++)
        words[i] = i + 1;
    WORKED(write(file, words, count * 8), ENOSPC);
    if (below(64) == 0)
        WORKED(fsync(file), ENOSPC);
    MUST(close(file));
}

static void read_plain(void)
{
    char path[NAME_SIZE];
    const int file = open(some_path("plain", path), O_RDONLY);

    if (!WORKED(file, ENOSPC))
        return;
    const size_t length = (size_t)MUST((int)read(file, words, sizeof words));
    for (size_t i = 0; i < length / 8; i++) {
        if (words[i] & ~(i + 1)) /* A page may be read while it is being written. */
            errx(EXIT_FAILURE, "%s has a wrong byte", path);
    }
    MUST(close(file));
}

/* Passes a result on, but takes a refusal to cross a budget's boundary for a success. */
static int unless_across(int result)
{
    return result < 0 && errno == EXDEV && has_groups ? 0 : result;
}

static void change_names(void)
{
    const char *kind = below(2) ? "plain" : "whole";
    char from[NAME_SIZE];
    char to[NAME_SIZE];

    some_path(kind, from);
    some_path(kind, to);
    if (below(4) == 0)
        WORKED(unlink(from), 0);
    else if (below(4) > 0)
        WORKED(
            unless_across(renameat2(AT_FDCWD, from, AT_FDCWD, to, below(4) ? 0 : RENAME_EXCHANGE)),
            ENOSPC);
    else if (unless_across(link(from, to)) != 0 && errno != EEXIST)
        WORKED(-1 /* link */, ENOSPC);
}

static void look(void)
{
    char path[NAME_SIZE];
    struct stat status;

    WORKED(stat(some_path("plain", path), &status), 0);
    WORKED(set_ttl(some_path("plain", path), (int)below(20)), 0);
}

static void list(void)
{
    DIR *directory = opendir(some_directory());

    if (!WORKED(directory ? 0 : -1, 0))
        return;
    for (errno = 0; readdir(directory);)
        continue;
    WORKED(errno ? -1 : 0 /* readdir */, 0);
    MUST(closedir(directory));
}

static void change_directories(void)
{
    const char *path = some_directory();

    if (*path == '.')
        return;
    if (below(2000) == 0) /* This holds everybody up until the kernel's leases end. */
        WORKED(setxattr(path, "user.expires", "+5ms", 4, 0), 0);
    else if (below(8) == 0)
        WORKED(setxattr(path, "user.expires", "+301ms", 6, XATTR_CREATE), EEXIST);
    else if (below(4) == 0)
        WORKED(rmdir(path), ENOTEMPTY);
    else if (mkdir(path, 0700) != 0 && errno != EEXIST)
        WORKED(-1 /* mkdir */, ENOSPC);
}

static void change_groups(void)
{
    static const char *const changes[][2] = {
        {"user.size", "64K"}, {"user.size", "128K"}, {"user.policy", "adaptive"},
        {"user.unit", "0"},   {"user.unit", "1"},
    };
    const char *const *change = changes[below(COUNT_OF(changes))];
    const char *path = some_directory();

    if (*path == '.')
        return;
    if (below(2))
        WORKED(removexattr(path, change[0]), ENODATA);
    else if (setxattr(path, change[0], change[1], strlen(change[1]), 0) != 0 && errno != EINVAL)
        WORKED(-1 /* setxattr, which may not nest budgets */, ENOSPC);
}

static void change_setting(void)
{
    static const char *const changes[][2] = {
        {"size", "256K"},   {"size", "1M"},        {"expiry", "sample"},   {"expiry", "timer"},
        {"expiry", "lazy"}, {"hz", "500"},         {"hz", "10"},           {"jitter", "50%"},
        {"jitter", "0%"},   {"overwrite", "keep"}, {"overwrite", "renew"}, {"overwrite", "clear"},
        {"policy", NULL},
    };
    const char *const *change = changes[below(COUNT_OF(changes))];
    char path[NAME_SIZE];
    char old[NAME_SIZE] = "";

    MUST(snprintf(path, sizeof path, ".ttlfs/%s", change[0]));
    const int file = MUST(open(path, O_RDWR));
    MUST((int)read(file, old, sizeof old - 1));
    const char *value = change[1] ?: is(old, "allkeys-lru\n") ? "lfu" : "lru";
    WORKED(pwrite(file, value, strlen(value), 0), ENOSPC);
    if (!change[1]) /* The policy under test comes straight back. */
        MUST((int)pwrite(file, old, strlen(old), 0));
    MUST(close(file));
}

static void read_events(void)
{
    static int feed = -1;

    if (feed >= 0 && below(20) == 0)
        feed = MUST(close(feed)) - 1;
    if (feed < 0)
        feed = MUST(open(".ttlfs/events", O_RDONLY | O_NONBLOCK));
    WORKED(read(feed, words, sizeof words), EAGAIN);
}

static int64_t end_ns;
static _Atomic uint64_t *calls_made;

static void work(int index, const void *unused)
{
    static void (*const calls[])(void) = {
        publish,       publish,      read_whole,   read_whole, read_whole, write_plain,
        write_plain,   read_plain,   change_names, look,       list,       change_directories,
        write_in_turn, read_in_turn,
    };

    (void)unused;
    dice = scrambled((uint64_t)(end_ns + index));
    for (; now_ns(CLOCK_BOOTTIME) < end_ns; ++*calls_made) {
        calls[below(COUNT_OF(calls))]();
        if (index == 0 && below(8) == 0)
            change_setting();
        if (has_groups && index % 8 == 3 && below(4) == 0)
            change_groups();
        if (index == 1 || index == 2)
            read_events();
    }
}

static void *shared_word(void)
{
    void *word =
        mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    MUST(word == MAP_FAILED ? -1 : 0);
    return word;
}

int main(int argc, char **argv)
{
    has_groups = argc == 4 && is(argv[3], "groups");
    if (argc != 3 && !has_groups)
        errx(EXIT_FAILURE, "usage: soak DIR MILLISECONDS [groups]");
    calls_made = shared_word();
    excused_ns = shared_word();
    MUST(chdir(argv[1]));

    char policy[NAME_SIZE] = "";
    MUST((int)read(MUST(open(".ttlfs/policy", O_RDONLY)), policy, sizeof policy - 1));
    keeps_cut_off_values = is(policy, "noeviction\n");
    end_ns = now_ns(CLOCK_BOOTTIME) + number(argv[2]) * INT64_C(1000000);

    const bool succeeded = in_parallel(PROCESSES, work, NULL);
    MUST(printf("%ju\n", (uintmax_t)*calls_made));
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
