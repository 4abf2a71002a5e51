/* What watching a mount costs, and how promptly it tells. */
#include <float.h>

#include "tests/bench/bench.h"

#define DOOMED_KEYS  1000
#define SPACING_S    0.0031 /* between deadlines: out of step with the sampler's rounds */
#define SHORT_ROUNDS 41
#define WRITES       2500 /* With the rounds, more events than a reader's buffer holds. */
#define STATS_READS  100
#define FEW_KEYS     10

static const struct mode {
    const char *name;
    double most_late_ms;
} modes[] = {{"timer", 5}, {"sample", 200}}; /* The default comes last, and so stays set. */

static FILE *open_events(const struct peer *peer)
{
    char path[64];

    FORMAT(path, "%s/.ttlfs/events", peer->path);
    FILE *events = fopen(path, "re");
    CHECK(events);
    return events;
}

static void report_lateness(struct crowd *crowd, const struct mode *mode)
{
    static const char expired[] = " expired key:";
    struct client *client = &crowd->client;
    const size_t count = scaled(DOOMED_KEYS);
    double late_ms[DOOMED_KEYS];
    char line[256];

    peer_set(&crowd->peer, "expiry", mode->name);
    client_each(client, call_put, crowd->keys, count);
    FILE *events = open_events(&crowd->peer);
    const double first_s = date_s() + 1;
    for (size_t i = 0; i < count; i++) {
        client->deadline_s = first_s + (double)i * SPACING_S;
        call_expire(client, crowd->keys + i);
    }
    for (size_t seen = 0; seen < count;) {
        CHECK(fgets(line, sizeof line, events));
        const char *event = strstr(line, expired);
        VERIFY(!strstr(line, " lost "));
        if (event) {
            const size_t i = strtoul(event + strlen(expired), NULL, 10) - crowd->keys;
            late_ms[seen++] = (date_s() - (first_s + (double)i * SPACING_S)) * 1e3;
        }
    }
    CHECK(fclose(events) == 0);
    VERIFY(percentile(late_ms, count, DBL_MIN) >= 0); /* None came early. */

    const double high_ms = percentile(late_ms, count, 0.99);
    cell("%s | %zu | %.2f ms | %.2f ms", mode->name, crowd->keys, percentile(late_ms, count, 0.5),
         high_ms);
    target(high_ms <= mode->most_late_ms, "within %g ms", mode->most_late_ms);
    row_end();
}

static double time_writes(const void *context, size_t nth)
{
    const struct crowd *crowd = ((struct crowd *const *)context)[nth];
    return client_each(&crowd->client, call_put, 0, crowd->keys);
}

static void report_stalled_reader(void)
{
    struct crowd *const pair[] = {crowd_new(scaled(WRITES), false),
                                  crowd_new(scaled(WRITES), false)};
    const struct peer *watched = &pair[1]->peer;
    double us[COUNT_OF(pair)];

    sleep_s(AGEING_S);
    FILE *events = open_events(watched);
    table("A reader of events that never reads",
          "Overwrites on two mounts, one with such a reader. Memory is that one's growth since the "
          "reader came.",
          "Events so far | No reader | Stalled reader | Throughput lost | Memory");

    const double start_mib = process_memory_mib(watched->pid, "VmRSS:");
    double grown_mib = 0;
    for (size_t lap = 1; lap <= 2; lap++) {
        const double earlier_mib = grown_mib;
        race(time_writes, pair, SHORT_ROUNDS, COUNT_OF(pair), us);
        grown_mib = process_memory_mib(watched->pid, "VmRSS:") - start_mib;

        const double lost_percent = 100 * (1 - us[0] / us[1]);
        cell("%zu | %.1f µs | %.1f µs | %.1f%% | %+.2f MiB", lap * SHORT_ROUNDS * pair[1]->keys,
             us[0], us[1], lost_percent, grown_mib);
        target(lost_percent < 5, "under 5%% lost");
        if (lap > 1)
            target(grown_mib - earlier_mib < 0.25, "memory has stopped growing");
        row_end();
    }
    CHECK(fclose(events) == 0);
    crowd_free(pair[0]);
    crowd_free(pair[1]);
}

static void read_stats(const struct client *client, size_t key)
{
    (void)key;
    VERIFY(client_count(client, KEYS) >= FEW_KEYS);
}

static double time_stats(const void *context, size_t nth)
{
    const struct crowd *crowd = ((struct crowd *const *)context)[nth];
    return client_each(&crowd->client, read_stats, 0, scaled(STATS_READS));
}

static void report_stats(struct crowd *many)
{
    struct crowd *const pair[] = {crowd_new(FEW_KEYS, false), many};
    double us[COUNT_OF(pair)];

    race(time_stats, pair, SHORT_ROUNDS, COUNT_OF(pair), us);
    table("Reading stats", "Time to open, read and close `.ttlfs/stats`.", "Keys | Time | Ratio");
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        cell("%zu | %.1f µs | %.2f", pair[i]->keys, us[i], us[i] / us[0]);
        if (pair[i] == many)
            target(us[i] <= 1.1 * us[0], "the same, within 10%%");
        row_end();
    }
    crowd_free(pair[0]);
}

void section_events(void)
{
    struct crowd *crowd = crowd_shared();

    table("Lateness of events", "From a key's deadline until a reader has its `expired` line.",
          "`expiry=` | Live keys | Median | 99th percentile");
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        report_lateness(crowd, &modes[i]);
    report_stalled_reader();
    report_stats(crowd);
}
