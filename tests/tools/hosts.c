/*
 * Random use of one server through several mounts, by three processes on each.
 * Usage: hosts SEED STEPS MOUNT...
 *
 * Each key has one writer, which numbers its values, and a record in shared memory of what the
 * server has confirmed. From that a reader can tell a value that is torn, outdated or dead. All the
 * processes also overwrite one key together, add to one counter, and compete for one lease.
 */
#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "tests/tools/tool.h"

#define PROCESSES_EACH 3
#define MOST_MOUNTS    8
#define MOST_KEYS      (PROCESSES_EACH * MOST_MOUNTS)
#define LARGEST_VALUE  (1536 * 1024)
#define SMALL_WORDS    2000
#define HISTORY        4096

/*
 * The longest that a mount serves a copy without hearing from the server. The usual delay is far
 * shorter, but depends on the machine, so it is the benchmark that measures that.
 */
#define BOUND (2 * SECOND)

/* What a deadline may be off by, since the server counts in whole milliseconds. */
#define ROUNDING (3 * MILLISECOND)

struct version {
    _Atomic int64_t replaced_ns; /* when the server had confirmed the next, or 0 */
    _Atomic int64_t dead_ns;     /* by when its deadline has passed, or 0 */
};

struct world {
    uint64_t seed;
    int steps, keys;
    char **mounts;
    struct version versions[MOST_KEYS][HISTORY];
    _Atomic uint64_t latest[MOST_KEYS];
    _Atomic int64_t additions, holders, leases, values_read;
};

struct worker {
    struct world *world;
    int index;
    uint64_t random_count;
    uint64_t seen[MOST_KEYS]; /* the latest version of each key that it has read */
};

static uint64_t words[LARGEST_VALUE / sizeof(uint64_t) + 1];

static uint64_t below(struct worker *worker, uint64_t limit)
{
    return scrambled(worker->random_count++) % limit;
}

static const char *path_of(const struct worker *worker, const char *name, int key)
{
    static char paths[2][PATH_MAX];
    static int turn;
    char *path = paths[turn ^= 1];

    snprintf(path, PATH_MAX, "%s/%s%d", worker->world->mounts[worker->index / PROCESSES_EACH], name,
             key);
    return path;
}

/* A value's first word says all the rest: its length, and every other word. */
static size_t words_in(uint64_t stamp)
{
    const uint64_t choice = scrambled(stamp);
    return 1 + (choice >> 8) % (choice % 16 == 0 ? COUNT_OF(words) - 1 : SMALL_WORDS);
}

static size_t make_value(uint64_t stamp)
{
    for (size_t i = 0; i < words_in(stamp); i++)
        words[i] = stamp + i;
    return words_in(stamp) * sizeof *words;
}

/* Returns the value's first word, or 0 if the key is absent. */
static uint64_t read_whole(const char *path)
{
    const int file = open(path, O_RDONLY);
    size_t length = 0;

    if (!found(file, path))
        return 0;
    for (int count; (count = MUST((int)read(file, (char *)words + length, sizeof words - length)));)
        length += (size_t)count;
    MUST(close(file));
    if (length == 0 || length != words_in(words[0]) * sizeof *words)
        errx(EXIT_FAILURE, "%s has %zu bytes, and should have %zu", path, length,
             words_in(words[0]) * sizeof *words);
    for (size_t i = 0; i < length / sizeof *words; i++) {
        if (words[i] != words[0] + i)
            errx(EXIT_FAILURE, "%s is torn at word %zu", path, i);
    }
    return words[0];
}

static void write_own_key(struct worker *worker)
{
    struct world *world = worker->world;
    const int key = worker->index;
    const uint64_t version = world->latest[key] + 1;
    const int ttl_ms = below(worker, 2) ? 1 + (int)below(worker, 60) : INT32_MAX;
    const bool renames = below(worker, 2);

    if (version == HISTORY)
        return;
    const size_t length = make_value(version << 40 | (uint64_t)key << 32);
    const char *path = path_of(worker, renames ? ".ttlfs/tmp/new" : "key", key);
    const int file = MUST(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    char ttl[NAME_SIZE];

    snprintf(ttl, sizeof ttl, "%dms", ttl_ms);
    MUST(write(file, words, length) == (ssize_t)length ? 0 : -1);

    /* The key may die of its old deadline, or of the new one, before the value is published. */
    bool is_stored = found(fsetxattr(file, "user.ttl", ttl, strlen(ttl), 0), "fsetxattr");
    MUST(renames ? rename(path, path_of(worker, "key", key)) : fsync(file));
    is_stored = is_stored && ttl_ms == INT32_MAX;
    MUST(close(file));

    const int64_t confirmed_ns = now_ns(CLOCK_BOOTTIME);
    world->versions[key][version].dead_ns = confirmed_ns + ttl_ms * MILLISECOND + ROUNDING;
    if (is_stored)
        world->versions[key][version - 1].replaced_ns = confirmed_ns;
    world->latest[key] = version;
    if (is_stored && read_whole(path_of(worker, "key", key)) >> 40 != version)
        errx(EXIT_FAILURE, "the writer of key%d does not read its own value", key);
}

static void read_any_key(struct worker *worker)
{
    struct world *world = worker->world;
    const int key = (int)below(worker, (uint64_t)world->keys);

    /* A mount's own readers may meet a fill that lasts, as on a mount that is not shared. */
    if (key / PROCESSES_EACH == worker->index / PROCESSES_EACH)
        return;
    const int64_t start_ns = now_ns(CLOCK_BOOTTIME);
    const uint64_t stamp = read_whole(path_of(worker, "key", key));
    if (stamp == 0)
        return;
    const uint64_t version = stamp >> 40;
    if ((uint8_t)(stamp >> 32) != key || version >= HISTORY || version < worker->seen[key])
        errx(EXIT_FAILURE, "key%d has another key's value, or has gone back to an old one", key);

    const struct version *record = &world->versions[key][version];
    if (record->dead_ns && start_ns > record->dead_ns)
        errx(EXIT_FAILURE, "key%d was read after its deadline", key);
    if (record->replaced_ns && start_ns > record->replaced_ns + BOUND)
        errx(EXIT_FAILURE, "key%d was read long after it was replaced", key);
    worker->seen[key] = version;
    world->values_read++;
}

/* Only one process of each mount does this, so whatever tears a value must come from another host.
 */
static void use_common_key(struct worker *worker)
{
    const char *path = path_of(worker, "common", 0);

    if (worker->index % PROCESSES_EACH != 0)
        return;
    if (below(worker, 2))
        put(path, words, make_value(1 + below(worker, UINT32_MAX)));
    else
        read_whole(path);
}

/* Returns whether the command's condition was met. */
static bool ttlfs(const char *const *arguments)
{
    const pid_t child = MUST(fork());
    int status;

    if (child == 0) {
        MUST(dup2(MUST(open("/dev/null", O_WRONLY)), STDOUT_FILENO));
        MUST(execvp("ttlfs", (char *const *)arguments));
    }
    MUST(waitpid(child, &status, 0));
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        errx(EXIT_FAILURE, "ttlfs %s failed", arguments[1]);
    return status == 0;
}
#define TTLFS(...) ttlfs((const char *const[]){"ttlfs", __VA_ARGS__, NULL})

static void try_lease(struct worker *worker)
{
    struct world *world = worker->world;
    char token[NAME_SIZE];

    snprintf(token, sizeof token, "holder%d", worker->index);
    if (!TTLFS("set", "--nx", "--ttl", "1h", path_of(worker, "lease", 0), token))
        return;
    if (world->holders++ != 0)
        errx(EXIT_FAILURE, "the lease has two holders");
    read_any_key(worker);
    world->leases++;
    world->holders--;
    if (!TTLFS("del", "--if-value", token, path_of(worker, "lease", 0)))
        errx(EXIT_FAILURE, "the lease was taken from its holder");
}

/* One host rewrites a small key as fast as it can, in ever new sizes, while the others read it. */
static void churn(struct worker *worker)
{
    for (int step = 0; step < 2 * worker->world->steps; step++) {
        const char *path = path_of(worker, "churned", 0);
        const uint64_t stamp = 1 + below(worker, UINT32_MAX);

        if (worker->index >= PROCESSES_EACH && stamp % 5 == 0)
            found(stat(path, &(struct stat){0}), path);
        if (worker->index >= PROCESSES_EACH)
            read_whole(path);
        for (int i = 0; worker->index == 0 && i < 3; i++) {
            if (words_in(stamp + (uint64_t)i) <= SMALL_WORDS)
                put(path, words, make_value(stamp + (uint64_t)i));
        }
    }
}

static void work(int index, const void *context)
{
    struct world *world = (struct world *)context;
    struct worker worker = {world, index, scrambled(world->seed << 8 | (uint64_t)index), {0}};

    churn(&worker);
    for (int step = 0; step < world->steps; step++) {
        const uint64_t choice = below(&worker, 100);

        if (choice < 15)
            write_own_key(&worker);
        else if (choice < 35)
            use_common_key(&worker);
        else if (choice < 38)
            world->additions += TTLFS("incr", path_of(&worker, "count", 0));
        else if (choice < 41)
            try_lease(&worker);
        else
            read_any_key(&worker);
    }
}

int main(int argc, char **argv)
{
    struct world *world =
        mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char count[NAME_SIZE];

    if (argc < 5 || argc - 3 > MOST_MOUNTS || world == MAP_FAILED)
        errx(EXIT_FAILURE, "usage: hosts SEED STEPS MOUNT MOUNT...");
    world->seed = (uint64_t)number(argv[1]);
    world->steps = number(argv[2]);
    world->mounts = argv + 3;
    world->keys = (argc - 3) * PROCESSES_EACH;
    if (!in_parallel(world->keys, work, world))
        return EXIT_FAILURE;

    snprintf(count, sizeof count, "%jd", (intmax_t)world->additions);
    if (!TTLFS("del", "--if-value", count, path_of(&(struct worker){.world = world}, "count", 0)))
        errx(EXIT_FAILURE, "the counter is not at %s", count);
    printf("%jd values read, %s additions, %jd leases\n", (intmax_t)world->values_read, count,
           (intmax_t)world->leases);
    return world->values_read > 0 && world->leases > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
