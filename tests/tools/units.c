/*
 * units work DIR LOSSES: processes build trees in DIR, whose subdirectories are units, and read
 * them. It ends when the readers have seen so many go while they read, or when the mount dies.
 * units check DIR: every tree that has its final name must be whole. It prints how many there are.
 *
 * Both fail if a tree that is still there lacks a file, or has one that belongs to another tree.
 */
#include <sys/mman.h>

#include "tests/tools/tool.h"

#define PROCESSES 8
#define NAMES     48
#define WORDS     512

static const char *const files[] = {"a", "b", "c", "sub/d", "sub/e", "sub/f"};

static uint64_t dice;
static _Atomic int *losses_left;

static size_t below(size_t bound)
{
    return scrambled(dice++) % bound;
}

/* Whether a call worked. The mount's death is the end of the work. */
static bool worked(long result, const char *call)
{
    if (result < 0 && (errno == ENOTCONN || errno == ECONNABORTED))
        _exit(EXIT_SUCCESS);
    return result >= 0 || (errno != ENOSPC && found(result, call));
}

static bool fill(int tree, const char *name, uint64_t mark)
{
    uint64_t words[WORDS];
    const int file = openat(tree, name, O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (!worked(file, "create"))
        return false;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = mark;
    const ssize_t written = write(file, words, sizeof words);
    const bool is_whole = worked(written, "write") && written == sizeof words;
    return worked(close(file), "close") && is_whole;
}

/* Builds a tree under a name of its own, and renames it into a place that is free. */
static void build(const char *name)
{
    char draft[NAME_SIZE];

    MUST(snprintf(draft, sizeof draft, "draft-%jx", (uintmax_t)dice));
    if (!worked(mkdir(draft, 0700), "mkdir"))
        return;
    const int tree = open(draft, O_PATH);
    if (!worked(tree, "open"))
        return;

    bool is_whole = worked(mkdirat(tree, "sub", 0700), "mkdir");
    for (size_t i = 0; i < COUNT_OF(files) && is_whole; i++)
        is_whole = fill(tree, files[i], dice);
    if (!is_whole || (renameat2(AT_FDCWD, draft, AT_FDCWD, name, RENAME_NOREPLACE) != 0))
        worked(setxattr(draft, "user.expires", "+301ms", 6, 0), "setxattr");
    MUST(close(tree));
}

/* Returns the mark of the tree that the file was written for, or 0 if it is not there. */
static uint64_t mark_of(int tree, const char *name)
{
    uint64_t words[WORDS + 1];
    const int file = openat(tree, name, O_RDONLY);

    if (!worked(file, "open"))
        return 0;
    const ssize_t length = read(file, words, sizeof words);
    if (!worked(length, "read") || length != WORDS * sizeof *words || words[0] != words[WORDS - 1])
        errx(EXIT_FAILURE, "%s is not whole", name);
    worked(close(file), "close");
    return words[0];
}

enum outcome {
    ABSENT,
    WHOLE,
    LOST, /* It went after one of its files had been read. */
};

/* Goes round the files twice, so that a file that is missed is always followed by all the rest. */
static enum outcome inspect(const char *name, bool lingers)
{
    const int tree = open(name, O_PATH);
    const size_t start = below(COUNT_OF(files));
    uint64_t first_mark = 0;
    bool has_missed = false;

    if (!worked(tree, "open"))
        return ABSENT;
    for (size_t i = 0; i < 2 * COUNT_OF(files); i++) {
        const char *file = files[(start + i) % COUNT_OF(files)];
        const uint64_t mark = mark_of(tree, file);

        if (mark && has_missed)
            errx(EXIT_FAILURE, "%s/%s was opened after another of its unit had gone", name, file);
        if (mark && first_mark && mark != first_mark)
            errx(EXIT_FAILURE, "%s/%s belongs to another tree", name, file);
        first_mark = first_mark ?: mark;
        has_missed |= !mark;
        if (mark && lingers)
            MUST(usleep(2000)); /* This gives the unit time to go. */
    }
    MUST(close(tree));
    return !first_mark ? ABSENT : has_missed ? LOST : WHOLE;
}

static void work(int index, const void *unused)
{
    char name[NAME_SIZE];

    (void)unused;
    dice = scrambled((uint64_t)now_ns(CLOCK_BOOTTIME));
    while (*losses_left > 0) {
        MUST(snprintf(name, sizeof name, "%zu", below(NAMES)));
        if (index >= 2)
            *losses_left -= inspect(name, true) == LOST;
        else if (!worked(access(name, F_OK), "access"))
            build(name);
    }
}

static int check(void)
{
    char name[NAME_SIZE];
    int trees = 0;

    for (int i = 0; i < NAMES; i++) {
        MUST(snprintf(name, sizeof name, "%d", i));
        if (!found(access(name, F_OK), "access"))
            continue;
        if (inspect(name, false) != WHOLE)
            errx(EXIT_FAILURE, "%s is not whole", name);
        trees++;
    }
    MUST(printf("%d\n", trees));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (!(argc == 4 && is(argv[1], "work")) && !(argc == 3 && is(argv[1], "check")))
        errx(EXIT_FAILURE, "usage: units work DIR LOSSES | units check DIR");
    MUST(chdir(argv[2]));
    if (argc == 3)
        return check();

    losses_left =
        mmap(NULL, sizeof *losses_left, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(losses_left == MAP_FAILED ? -1 : 0);
    *losses_left = number(argv[3]);
    return in_parallel(PROCESSES, work, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
