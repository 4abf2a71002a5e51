/*
 * crash work DIR RECORD SEED: changes keys until the mount dies, and notes how far it got.
 * crash check DIR RECORD: after the next mount, each worker's keys must be as they were after one
 * of its steps, no earlier than the last that it synced.
 * crash check-disk DIR RECORD: the same for disk=, where a write in place can be ahead of the rest.
 */
#include <sys/mman.h>

#include "tests/tools/tool.h"

#define WORKERS     4
#define NAMES       6
#define MOST_WORDS  40000
#define MORTAL_PATH "mortal"

/* A value's words follow from its version, but for the one in the middle. Version 0 is no key. */
struct key {
    uint64_t version;
    uint64_t patch;
};

struct record {
    struct key start[NAMES];
    uint64_t seed;
    uint64_t synced_steps;
    uint64_t begun_steps;
};

enum action {
    FILL,
    PATCH,
    RENAME,
    EXCHANGE,
    UNLINK,
    MORTAL,
    SYNC,
};

struct step {
    enum action action;
    size_t name, other;
    uint64_t version;
};

static bool is_on_disk;
static struct record *records;
static uint64_t words[MOST_WORDS + 1];

static struct step step_number(const struct record *record, uint64_t index)
{
    static const enum action actions[] = {FILL,   FILL,   FILL,     FILL,   PATCH,
                                          RENAME, RENAME, EXCHANGE, UNLINK, MORTAL};
    const uint64_t bits = scrambled(record->seed << 32 | index);
    const uint64_t steps_between_syncs = UINT64_C(8) << 3 * (record->seed / WORKERS % 5);

    return (struct step){(bits >> 32) % steps_between_syncs ? actions[bits % COUNT_OF(actions)]
                                                            : SYNC,
                         (bits >> 8) % NAMES, (bits >> 16) % NAMES, scrambled(bits) | 1};
}

static size_t words_in(uint64_t version)
{
    return 3 + (version >> 8) % (size_t[]){20, 120, 2000, MOST_WORDS - 3}[version >> 62];
}

static void apply(struct key *keys, struct step step)
{
    const struct key key = keys[step.name];

    if (step.action == FILL)
        keys[step.name] = (struct key){step.version, 0};
    if (step.action == PATCH && key.version)
        keys[step.name].patch = step.version;
    if (step.action == UNLINK)
        keys[step.name] = (struct key){0};
    if (key.version &&
        (step.action == RENAME || (step.action == EXCHANGE && keys[step.other].version))) {
        keys[step.name] = step.action == RENAME ? (struct key){0} : keys[step.other];
        keys[step.other] = key;
    }
}

static const char *path_of(int worker, size_t name, char path[static NAME_SIZE])
{
    MUST(snprintf(path, NAME_SIZE, "%d/%zu", worker, name));
    return path;
}

/* The mount's death is the end of the work. */
static long alive(long result)
{
    if (result < 0 && (errno == ENOTCONN || errno == ECONNABORTED))
        _exit(EXIT_SUCCESS);
    (void)found(result, "a call before the crash");
    return result;
}

static void write_words(int file, size_t start, size_t end)
{
    for (off_t offset = (off_t)start * 8; offset < (off_t)end * 8;)
        offset += alive(pwrite(file, (char *)words + offset, end * 8 - (size_t)offset, offset));
}

static void fill(const char *path, uint64_t version)
{
    const int file = (int)alive(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600));
    const size_t count = words_in(version);

    for (size_t i = 0; i < count; i++)
        words[i] = i == count / 2 ? 0 : version * (i + 1);
    write_words(file, 0, count / 2);
    write_words(file, count / 2, count);
    alive(close(file));
}

static void patch(const char *path, struct key key)
{
    const int file = (int)alive(open(path, O_WRONLY));
    const size_t middle = words_in(key.version) / 2;

    words[middle] = key.patch;
    write_words(file, middle, middle + 1);
    alive(close(file));
}

static void work(int worker, const void *unused)
{
    struct record *record = &records[worker];
    struct key keys[NAMES];
    char path[NAME_SIZE];
    char other[NAME_SIZE];
    const int directory = (int)alive(open(".", O_RDONLY));

    (void)unused;
    memcpy(keys, record->start, sizeof keys);
    for (;;) {
        const struct step step = step_number(record, record->begun_steps++);

        apply(keys, step);
        path_of(worker, step.name, path);
        path_of(worker, step.other, other);
        if (step.action == FILL || step.action == MORTAL)
            fill(step.action == FILL ? path : MORTAL_PATH "/key", step.version);
        else if (step.action == PATCH && keys[step.name].version)
            patch(path, keys[step.name]);
        else if (step.action == RENAME || step.action == EXCHANGE)
            alive(renameat2(AT_FDCWD, path, AT_FDCWD, other,
                            step.action == RENAME ? 0 : RENAME_EXCHANGE));
        else if (step.action == UNLINK)
            alive(unlink(path));
        else if (step.action == SYNC && alive(fsync(directory)) == 0)
            record->synced_steps = record->begun_steps;
    }
}

static struct key read_key(const char *path)
{
    const int file = open(path, O_RDONLY);
    if (!found(file, path))
        return (struct key){0};

    const ssize_t length = read(file, words, sizeof words);
    const size_t count = words_in(words[0]);
    if (length != (ssize_t)count * 8)
        errx(EXIT_FAILURE, "%s is half filled", path);
    for (size_t i = 0; i < count; i++) {
        if (i != count / 2 && words[i] != words[0] * (i + 1))
            errx(EXIT_FAILURE, "%s is a mix of values", path);
    }
    MUST(close(file));
    return (struct key){words[0], words[count / 2]};
}

/* Whether the key is too large for its old value to stand in for it during a fill. */
static bool is_large(struct key key)
{
    return words_in(key.version) * 8 > (is_on_disk ? 1024 : 65536);
}

static bool is_patch_from(const struct record *record, uint64_t first, uint64_t patch)
{
    for (uint64_t index = first; index < record->begun_steps; index++) {
        const struct step step = step_number(record, index);
        if (step.action == PATCH && step.version == patch)
            return true;
    }
    return false;
}

static bool explains(const struct record *record, uint64_t done, const struct key *keys,
                     const struct key *seen)
{
    for (size_t name = 0; name < NAMES; name++) {
        if (keys[name].version != seen[name].version)
            return false;
    }
    for (size_t name = 0; name < NAMES; name++) {
        if (keys[name].patch != seen[name].patch &&
            !(is_on_disk && is_large(keys[name]) && is_patch_from(record, done, seen[name].patch)))
            return false;
    }
    return true;
}

/* Returns how many of the worker's steps were lost. */
static uint64_t check(int worker)
{
    struct record *record = &records[worker];
    struct key seen[NAMES];
    struct key keys[NAMES];
    char path[NAME_SIZE];

    for (size_t name = 0; name < NAMES; name++)
        seen[name] = read_key(path_of(worker, name, path));
    memcpy(keys, record->start, sizeof keys);
    memcpy(record->start, seen, sizeof seen);

    for (uint64_t done = 0; done <= record->begun_steps; done++) {
        const struct step next = step_number(record, done);
        struct key in_fill[NAMES];

        /* A key that was being filled may be gone, but only if it was large. */
        memcpy(in_fill, keys, sizeof keys);
        if (next.action == FILL && is_large(keys[next.name]))
            in_fill[next.name] = (struct key){0};
        if (done >= record->synced_steps &&
            (explains(record, done, keys, seen) || explains(record, done, in_fill, seen)))
            return record->begun_steps - done;
        apply(keys, next);
    }
    errx(EXIT_FAILURE, "worker %d's keys are in no state that it left them in since its last sync",
         worker);
}

static void prepare(uint64_t seed)
{
    char path[NAME_SIZE];

    for (int worker = 0; worker < WORKERS; worker++) {
        MUST(snprintf(path, sizeof path, "%d", worker));
        MUST(mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -1);
        records[worker].seed = seed * WORKERS + (uint64_t)worker;
        records[worker].synced_steps = records[worker].begun_steps = 0;
    }
    MUST(mkdir(MORTAL_PATH, 0700) == 0 || errno == EEXIST ? 0 : -1);
    MUST(set_ttl(MORTAL_PATH, 1));
    MUST(fsync(MUST(open(".", O_RDONLY))));
    MUST(puts("working"));
    MUST(fflush(stdout));
}

int main(int argc, char **argv)
{
    is_on_disk = argc == 4 && is(argv[1], "check-disk");
    if (!(argc == 5 && is(argv[1], "work")) && !(argc == 4 && is(argv[1], "check")) && !is_on_disk)
        errx(EXIT_FAILURE, "usage: crash work DIR RECORD SEED | crash check[-disk] DIR RECORD");
    const int file = MUST(open(argv[3], O_RDWR | O_CREAT, 0600));

    MUST(ftruncate(file, WORKERS * sizeof *records));
    records = mmap(NULL, WORKERS * sizeof *records, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MUST(records == MAP_FAILED ? -1 : chdir(argv[2]));
    if (argc == 5) {
        prepare((uint64_t)number(argv[4]));
        return in_parallel(WORKERS, work, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
    }

    uint64_t kept = 0;
    for (int worker = 0; worker < WORKERS; worker++)
        kept += records[worker].begun_steps - check(worker);
    if (found(access(MORTAL_PATH "/key", F_OK), "access"))
        errx(EXIT_FAILURE, "a dead key came back");
    MUST(printf("%ju\n", (uintmax_t)kept));
    return EXIT_SUCCESS;
}
