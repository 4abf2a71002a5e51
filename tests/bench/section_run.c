/*
 * What `ttlfs run` costs on each back end, and bkt if it is installed. Commands see the directory
 * of their cache as $AT, and a new number as $N.
 */
#include "tests/bench/bench.h"

#define STARTS       500
#define FEW_ENTRIES  10
#define MANY_ENTRIES 100000
#define HASHED_BYTES (256 * MIB)
#define ROOM         "1G" /* for MANY_ENTRIES of one block each */

#define MOST_HIT_RATIO     1.2
#define MOST_ADDED_US      1000
#define MOST_CROWDED_RATIO 1.2
#define LEAST_HASH_GB_S    1

/* The first two are back ends. Each of those has a home with few entries, and one with many. */
enum contestant {
    MOUNT,
    PLAIN,
    CROWDED_MOUNT,
    CROWDED_PLAIN,
    BKT,
    BARE,
    CONTESTANTS
};

#define BACK_ENDS 2

#define ON_MOUNT "ttlfs run --ttl 1h --dir $AT "
#define IN_PLAIN ON_MOUNT "--plain "

static const char *const launchers[CONTESTANTS] = {
    [MOUNT] = ON_MOUNT,
    [PLAIN] = IN_PLAIN,
    [CROWDED_MOUNT] = ON_MOUNT,
    [CROWDED_PLAIN] = IN_PLAIN,
    [BKT] = "bkt --ttl 1h --cwd --cache-dir $AT ",
};

static const char *places[CONTESTANTS] = {
    [PLAIN] = "plain", [CROWDED_PLAIN] = "crowded-plain", [BKT] = "bkt", [BARE] = "."};

static double time_call(const void *context, size_t contestant)
{
    static size_t serial;
    const char *flags = context;
    char command[256] = "true";
    size_t printed_bytes;

    if (contestant == BKT && !process_is_installed("bkt"))
        return NAN;
    if (contestant != BARE)
        FORMAT(command, "%s%s -- true", launchers[contestant], flags);
    process_export("AT", places[contestant]);
    process_export_number("N", ++serial);
    return process_time(command, &printed_bytes) * 1e6;
}

/* Each is a real call, since an entry has its own name inside it. */
static void store_entries(enum contestant contestant, size_t count)
{
    process_export("AT", places[contestant]);
    process_run("seq %zu | xargs -P $(nproc) -n 1 %s -- true", count, launchers[contestant]);
}

static void print_times(const char *label, const double us[CONTESTANTS])
{
    cell("%s", label);
    cell_time(us[MOUNT]);
    cell_time(us[PLAIN]);
    if (isnan(us[BKT]))
        cell("-");
    else
        cell_time(us[BKT]);
    cell_time(us[BARE]);
}

static void print_crowded(const char *call_kind, const double us[CONTESTANTS])
{
    const double ratio = fmax(us[CROWDED_MOUNT] / us[MOUNT], us[CROWDED_PLAIN] / us[PLAIN]);

    cell("%s among %zu entries", call_kind, scaled(MANY_ENTRIES));
    cell_time(us[CROWDED_MOUNT]);
    cell_time(us[CROWDED_PLAIN]);
    cell("-");
    cell("-");
    target(ratio <= MOST_CROWDED_RATIO, "%.2f× the row above, at most %g", ratio,
           MOST_CROWDED_RATIO);
    row_end();
}

static void measure_hits(void)
{
    double us[CONTESTANTS];

    race(time_call, "", 1, CONTESTANTS, us);
    sleep_s(AGEING_S);
    race(time_call, "", scaled(STARTS), CONTESTANTS, us);
    const double ratio = fmax(us[MOUNT], us[PLAIN]) / us[BARE];
    print_times("A hit", us);
    target(ratio <= MOST_HIT_RATIO, "%.2f× `true`, at most %g", ratio, MOST_HIT_RATIO);
    row_end();
    print_crowded("A hit", us);
}

static void measure_misses(void)
{
    double us[CONTESTANTS];

    race(time_call, "--scope $N", scaled(STARTS), CONTESTANTS, us);
    const double added_us = fmax(us[MOUNT], us[PLAIN]) - us[BARE];
    print_times("A miss", us);
    target(added_us < MOST_ADDED_US, "adds %.2f ms, under %g", added_us / 1e3, MOST_ADDED_US / 1e3);
    row_end();
    print_crowded("A miss", us);
}

static void measure_hashing(void)
{
    const size_t bytes = scaled(HASHED_BYTES);
    double us[BACK_ENDS];

    process_run("head -c %zu /dev/urandom >hashed", bytes);
    race(time_call, "--file hashed", ROUNDS, BACK_ENDS, us);
    process_run("rm hashed");

    cell("A hit with `--file` of %zu MiB", bytes / MIB);
    for (size_t i = 0; i < BACK_ENDS; i++)
        cell("%.1f GB/s", (double)bytes / us[i] / 1e3);
    cell("-");
    cell("-");
    target((double)bytes / fmax(us[MOUNT], us[PLAIN]) / 1e3 >= LEAST_HASH_GB_S, "%d GB/s",
           LEAST_HASH_GB_S);
    row_end();
}

void section_run(void)
{
    struct peer mount = {.kind = TTLFS};
    struct peer crowded_mount = {.kind = TTLFS, .size_bytes = GIB};

    peer_start(&mount);
    peer_start(&crowded_mount);
    places[MOUNT] = mount.path;
    places[CROWDED_MOUNT] = crowded_mount.path;
    process_export("TTLFS_OPTIONS", "size=" ROOM);
    for (enum contestant each = MOUNT; each <= CROWDED_PLAIN; each++)
        store_entries(each, each < BACK_ENDS ? FEW_ENTRIES : scaled(MANY_ENTRIES));

    table("Caching a command",
          "Time for a call that caches `true`, with its start. Plain directories are on tmpfs. A "
          "cache starts with ten entries, unless its row says otherwise.",
          "Call | On a mount | `--plain` | bkt | `true` alone");
    measure_hits();
    measure_misses();
    measure_hashing();

    process_export("TTLFS_OPTIONS", "");
    process_run("rm -rf %s %s %s", places[PLAIN], places[CROWDED_PLAIN], places[BKT]);
    peer_stop(&crowded_mount);
    peer_stop(&mount);
}
