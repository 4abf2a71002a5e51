/*
 * model DIR SEED STEPS: random calls on a few keys with TTLs, on an empty allkeys-lru mount of
 * 256K. After each, the keys that are there must be those of a model, with its bytes: none dead,
 * none gone early, and none evicted out of turn or for nothing.
 *
 * How many keys expire in so many calls depends on the machine's speed. So it takes up to a hundred
 * times as many steps, until it has seen enough expiries and evictions.
 */
#include <dirent.h>
#include <sys/statfs.h>

#include "tests/tools/tool.h"

#define NAMES      16
#define SIZE_BYTES (256 << 10)
#define MOST_BYTES 60000
#define NO_TTL     INT64_MAX
#define ENOUGH     10

/* The daemon reads its clock at some time during a call, so a deadline is known only as a span. */
static struct key {
    bool exists;
    bool is_pinned;
    int ttl_ms; /* its own, or 0 */
    int64_t earliest_ns, latest_ns;
    uint64_t last_use;
    size_t length;
    char bytes[MOST_BYTES];
} keys[NAMES];

static uint64_t dice, uses, expiries, evictions;
static int64_t call_start_ns;

static size_t below(size_t bound)
{
    return scrambled(dice++) % bound;
}

static const char *name_of(const struct key *key)
{
    static char names[NAMES][2];

    names[key - keys][0] = (char)('a' + (key - keys));
    return names[key - keys];
}

#define EXPECT(ok, key) ((ok) ? (void)0 : errx(EXIT_FAILURE, "%s: untrue: %s", name_of(key), #ok))

static void start_ttl(struct key *key)
{
    const int64_t ttl_ns = key->ttl_ms * INT64_C(1000000);

    key->earliest_ns = ttl_ns ? call_start_ns + ttl_ns : NO_TTL;
    key->latest_ns = ttl_ns ? now_ns(CLOCK_BOOTTIME) + ttl_ns : NO_TTL;
}

/* A close does not wait for the daemon, but the next request comes after it. */
static void await_close(void)
{
    MUST(statfs(".", &(struct statfs){0}));
}

/* Whether a call that found the key, or did not, was right. The model follows. */
static bool confirm(struct key *key, bool is_found)
{
    EXPECT(!is_found || (key->exists && call_start_ns < key->latest_ns), key);
    if (!is_found && key->exists) {
        EXPECT(now_ns(CLOCK_BOOTTIME) >= key->earliest_ns, key);
        key->exists = false;
        expiries++;
    }
    return is_found;
}

static void do_write(struct key *key)
{
    const bool appends = key->exists && below(3) == 0;
    const size_t start = appends ? key->length : 0;
    const size_t length = below(MOST_BYTES - start) / (1 + below(3));
    const int file = open(
        name_of(key),
        O_WRONLY | (key->exists ? 0 : O_CREAT | O_EXCL) | (appends ? O_APPEND : O_TRUNC), 0600);

    if (!key->exists)
        *key = (struct key){.exists = MUST(file) >= 0, .earliest_ns = NO_TTL, .latest_ns = NO_TTL};
    if (!confirm(key, found(file, "open")))
        return;
    memset(key->bytes + start, (int)below(256), length);
    EXPECT(write(file, key->bytes + start, length) == (ssize_t)length, key);
    MUST(close(file));
    await_close();
    key->length = start + length;
    key->last_use = ++uses;
    if (!appends)
        start_ttl(key);
}

static void do_read(struct key *key)
{
    static char bytes[MOST_BYTES];
    const int file = open(name_of(key), O_RDONLY);

    if (!confirm(key, found(file, "open")))
        return;
    EXPECT(read(file, bytes, sizeof bytes) == (ssize_t)key->length, key);
    EXPECT(memcmp(bytes, key->bytes, key->length) == 0, key);
    MUST(close(file));
    key->last_use = ++uses;
}

static void do_set_ttl(struct key *key)
{
    /* One that is neither young nor far off would wait for the kernel's leases. */
    const int ttl_ms = below(4) ? 1 + (int)below(20) : 400;

    if (!confirm(key, found(set_ttl(name_of(key), ttl_ms), "setxattr")))
        return;
    key->ttl_ms = ttl_ms;
    start_ttl(key);
}

static void do_pin(struct key *key)
{
    const bool pins = key - keys < 2 && below(2);

    if (confirm(key, found(setxattr(name_of(key), "user.pin", pins ? "1" : "0", 1, 0), "setxattr")))
        key->is_pinned = pins;
}

static void do_rename(struct key *key)
{
    struct key *other = &keys[below(NAMES)];

    if (other->exists || key->is_pinned ||
        !confirm(key, found(rename(name_of(key), name_of(other)), "rename")))
        return;
    *other = *key;
    key->exists = false;
}

static void do_unlink(struct key *key)
{
    confirm(key, found(unlink(name_of(key)), "unlink"));
    key->exists = false;
}

/* What the store charges for it, at most. */
static size_t most_cost(const struct key *key)
{
    return key->length + key->length / 4 + 400;
}

/* Looks at every name, by stat or a listing, neither of which is a use. */
static void take_stock(bool has_written, bool lists)
{
    bool is_there[NAMES] = {false};
    struct stat status;

    call_start_ns = now_ns(CLOCK_BOOTTIME);
    DIR *directory = lists ? opendir(".") : NULL;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (*entry->d_name != '.')
            is_there[*entry->d_name - 'a'] = true;
    }
    MUST(directory ? closedir(directory) : 0);
    for (struct key *key = keys; !lists && key < keys + NAMES; key++) {
        is_there[key - keys] = found(stat(name_of(key), &status), "stat");
        EXPECT(!is_there[key - keys] || (size_t)status.st_size == key->length, key);
    }

    const int64_t end_ns = now_ns(CLOCK_BOOTTIME);
    const struct key *last_victim = NULL;
    size_t least_bytes = 0;
    size_t most_bytes = 1024;
    for (struct key *key = keys; key < keys + NAMES; key++) {
        least_bytes += is_there[key - keys] ? key->length : 0;
        most_bytes += key->exists ? most_cost(key) : 0;
        if (key->exists && !is_there[key - keys] && end_ns < key->earliest_ns) {
            EXPECT(has_written && !key->is_pinned, key);
            most_bytes -= most_cost(key);
            last_victim = !last_victim || key->last_use > last_victim->last_use ? key : last_victim;
            key->exists = false;
            evictions++;
        }
        confirm(key, is_there[key - keys]);
    }
    EXPECT(least_bytes <= SIZE_BYTES, keys);
    EXPECT(!last_victim || most_bytes + most_cost(last_victim) > SIZE_BYTES, last_victim);
    for (const struct key *key = keys; last_victim && key < keys + NAMES; key++)
        EXPECT(!key->exists || key->is_pinned || key->last_use > last_victim->last_use, key);
}

int main(int argc, char **argv)
{
    static void (*const calls[])(struct key *) = {do_write, do_write,  do_write, do_write,
                                                  do_read,  do_read,   do_read,  do_set_ttl,
                                                  do_pin,   do_rename, do_unlink};

    if (argc != 4)
        errx(EXIT_FAILURE, "usage: model DIR SEED STEPS");
    MUST(chdir(argv[1]));
    dice = (uint64_t)number(argv[2]) << 40;
    const int64_t steps = number(argv[3]);
    for (int64_t step = 0;
         step < steps || (step < 100 * steps && (expiries < ENOUGH || evictions < ENOUGH));
         step++) {
        void (*const call)(struct key *) = calls[below(COUNT_OF(calls))];

        call_start_ns = now_ns(CLOCK_BOOTTIME);
        call(&keys[below(NAMES)]);
        take_stock(call == do_write, below(2));
    }
    MUST(printf("%ju %ju\n", (uintmax_t)expiries, (uintmax_t)evictions));
    return EXIT_SUCCESS;
}
