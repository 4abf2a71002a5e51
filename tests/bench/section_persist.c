/* What persist= costs, beside a Redis that syncs its append-only file every second. */
#include "tests/bench/bench.h"

#define ROUND_S        ((double)scaled(1100) / 1e3) /* over two of the writer's periods */
#define SCATTERED_KEYS scaled(20000)
#define HOT_KEYS       4
#define SIZE_BYTES     (256 * MIB)
#define LOADERS        4
#define SETTLING_S     12 /* two sweeps, and a little */

enum contestant {
    PERSISTENT,
    PLAIN,
    APPENDING,
    CONTESTANTS
};

static const struct scenario {
    const char *name;
    call *timed;
    size_t value_bytes;
    size_t keys; /* before scaling; 0 for ever new ones */
    double most_added;
} scenarios[] = {
    {"hot read, 100 B", call_get, SMALL_BYTES, HOT_KEYS, 0.05},
    {"read of scattered keys, 100 B", call_get, SMALL_BYTES, 20000, 0.05},
    {"overwrite, 100 B", call_put, SMALL_BYTES, HOT_KEYS, 0.25},
    {"overwrite of scattered keys, 100 B", call_put, SMALL_BYTES, 20000, 0.25},
    {"new key, 100 B", call_put, SMALL_BYTES, 0, 0.25},
    {"overwrite, 64 KiB", call_put, 64 * KIB, HOT_KEYS, 0.25},
    {"new key, 4 KiB", call_put, 4 * KIB, 0, 0.25},
    {"new key, 64 KiB", call_put, 64 * KIB, 0, 0.25},
};

static struct peer peers[CONTESTANTS];

/* So that one's writing does not fall in another's turn. */
static void settle(const struct peer *peer)
{
    if (peer->kind == TTLFS)
        process_run("sync %s", peer->path);
    process_run("sync -f \"$DISK\"");
}

static double run_round(const void *context, size_t contestant)
{
    static size_t next_key = 1000000;
    const struct scenario *scenario = context;
    const size_t keys = scenario->keys > HOT_KEYS ? scaled(scenario->keys) : scenario->keys;
    struct client client = client_open(&peers[contestant], scenario->value_bytes);
    const double start_s = now_s();
    double taken_s;
    size_t calls = 0;

    for (; (taken_s = now_s() - start_s) < ROUND_S; calls++)
        scenario->timed(&client, keys ? calls * 7919 % keys : next_key++);
    client_close(&client);
    settle(&peers[contestant]);
    return taken_s * 1e6 / (double)calls;
}

static void report_calls(void)
{
    for (enum contestant who = 0; who < CONTESTANTS; who++) {
        peers[who] = (struct peer){.kind = who == APPENDING ? REDIS : TTLFS,
                                   .size_bytes = SIZE_BYTES,
                                   .expiring = true,
                                   .persists = who != PLAIN};
        peer_start(&peers[who]);
        struct client client = client_open(&peers[who], SMALL_BYTES);
        client_each(&client, call_put, 0, SCATTERED_KEYS);
        client_close(&client);
    }
    sleep_s(AGEING_S);

    table("With persist=", "Time for a call from C, kept up for over a second at a time.",
          "Call | With `persist=` | Without | Added | Redis with its append-only file");
    for (const struct scenario *each = scenarios; each < scenarios + COUNT_OF(scenarios); each++) {
        double us[CONTESTANTS];

        race(run_round, each, ROUNDS, CONTESTANTS, us);
        const double added = us[PERSISTENT] / us[PLAIN] - 1;
        cell("%s", each->name);
        cell_time(us[PERSISTENT]);
        cell_time(us[PLAIN]);
        cell("%+.0f%%", 100 * added);
        cell_time(us[APPENDING]);
        target(added <= each->most_added, "at most %.0f%%", 100 * each->most_added);
        row_end();
    }
    for (enum contestant who = 0; who < CONTESTANTS; who++)
        peer_stop(&peers[who]);
}

struct share {
    struct client client;
    size_t first;
};

static void write_share(void *item)
{
    const struct share *share = item;
    client_each(&share->client, call_put, share->first, MILLION / LOADERS);
}

static double time_load(const void *context, size_t kind)
{
    struct peer *peer = &((struct peer *)context)[kind];

    peer_halt(peer);
    const double start_s = now_s();
    peer_resume(peer);
    struct client client = client_open(peer, SMALL_BYTES);
    const double taken_s = now_s() - start_s;

    client.thorough = true;
    VERIFY(client_count(&client, KEYS) == MILLION);
    for (size_t key = 0; key < MILLION; key += 997)
        call_get(&client, key);
    client_close(&client);
    return taken_s;
}

static void report_load(void)
{
    struct peer servers[REDIS + 1];
    double load_s[COUNT_OF(servers)];

    for (enum kind kind = 0; kind < COUNT_OF(servers); kind++) {
        struct share shares[LOADERS];

        servers[kind] = (struct peer){.kind = kind, .expiring = true, .persists = true};
        peer_start(&servers[kind]);
        for (size_t i = 0; i < LOADERS; i++)
            shares[i] =
                (struct share){client_open(&servers[kind], SMALL_BYTES), i * MILLION / LOADERS};
        in_parallel(write_share, shares, LOADERS, sizeof *shares);
        for (size_t i = 0; i < LOADERS; i++)
            client_close(&shares[i].client);
    }
    race(time_load, servers, 3, COUNT_OF(servers), load_s);

    cell("load %zu keys of 100 B with TTLs | %.2f s | %.2f s", MILLION, load_s[TTLFS],
         load_s[REDIS]);
    target(load_s[TTLFS] <= 2 * load_s[REDIS], "at most twice Redis");
    row_end();
    for (enum kind kind = 0; kind < COUNT_OF(servers); kind++)
        peer_stop(&servers[kind]);
}

/* The sum of the sizes of the files below a directory. */
static double content_mib(const char *directory, const char *name)
{
    process_run("find \"%s/%s\" -type f -printf '%%s\\n' | awk '{ n += $1 } END { print n }' >sum",
                directory, name);
    return (double)field_of(fopen("sum", "re"), "") / MIB;
}

static void report_file(const struct peer *peer, const char *history)
{
    sleep_s(SETTLING_S);
    const double live_mib = content_mib(".", peer->path);
    const double file_mib = content_mib("$DISK", peer->path);

    cell("file and log, %d s after %s | %.1f MiB for %.1f MiB of values | -", SETTLING_S, history,
         file_mib, live_mib);
    target(file_mib <= 2 * live_mib + 16, "at most twice, plus 16 MiB");
    row_end();
    peer_stop(peer);
}

static void report_files(void)
{
    struct peer churned = {
        .kind = TTLFS, .size_bytes = scaled(64) * MIB, .policy = "random", .persists = true};
    struct peer thinned = {.kind = TTLFS, .persists = true};
    const size_t keys = scaled(100000);

    peer_start(&churned);
    client_churn(&churned);
    report_file(&churned, "churn of shifting sizes");

    peer_start(&thinned);
    struct client client = client_open(&thinned, 800);
    client_each(&client, call_put, 0, keys);
    settle(&thinned);
    for (size_t key = 0; key < keys; key += 5)
        client_each(&client, call_remove, key, 3);
    client_close(&client);
    report_file(&thinned, "three in every five 800 B keys go");
}

void section_persist(void)
{
    report_calls();
    table("The database",
          "A load lasts from the start until the server answers, with its files in "
          "the page cache.",
          "Case | ttlfs | Redis");
    report_load();
    report_files();
}
