/* How much memory the servers hold, and how soon they give it back. */
#include "tests/bench/bench.h"

#define LIVE_KEYS    scaled(200000)
#define DEAD_KEYS    scaled(1000)
#define PATIENCE_S   ((double)scaled(10000) / 1e3 + 0.5)
#define CHURN_BYTES  (scaled(64) * MIB)
#define EXPIRE_BYTES scaled(200000000)
#define SPARE_EVERY  100
#define SETTLED_MIB  32
#define SERVERS      (REDIS + 1)

struct reclaim {
    double bytes_per_key;
    double waited_s;
    size_t dead_keys; /* still held by then */
};

static double resident_mib(const struct peer *peer)
{
    return process_memory_mib(peer->pid, "VmRSS:");
}

static struct reclaim measure_reclaim(enum kind kind)
{
    struct peer peer = {.kind = kind, .expiring = true};
    struct reclaim result;

    peer_start(&peer);
    struct client client = client_open(&peer, SMALL_BYTES);
    const size_t keys = LIVE_KEYS + DEAD_KEYS;
    const double empty_mib = resident_mib(&peer);
    client_each(&client, call_put, 0, keys);
    sleep_s(AGEING_S); /* Redis finishes a rehash. */
    result.bytes_per_key = (resident_mib(&peer) - empty_mib) * MIB / (double)keys;

    client_expire_together(&client, DEAD_KEYS, 0);
    sleep_s(client.deadline_s - date_s());
    do {
        sleep_s(0.005);
        result.dead_keys = client_count(&client, KEYS) - LIVE_KEYS;
        result.waited_s = date_s() - client.deadline_s;
        VERIFY(result.dead_keys <= DEAD_KEYS);
    } while (result.dead_keys > 0 && result.waited_s < PATIENCE_S);

    client_close(&client);
    peer_stop(&peer);
    return result;
}

static void report_reclaim(void)
{
    const struct reclaim results[SERVERS] = {measure_reclaim(TTLFS), measure_reclaim(REDIS)};

    cell("%zu keys die among %zu, and nobody asks for them", DEAD_KEYS, LIVE_KEYS);
    for (const struct reclaim *result = results; result < results + SERVERS; result++) {
        if (result->dead_keys == 0)
            cell("gone in %.2f s", result->waited_s);
        else
            cell("%zu left after %.1f s", result->dead_keys, result->waited_s);
    }
    target(results[TTLFS].dead_keys == 0 && results[TTLFS].waited_s <= 0.3, "gone in 0.3 s");
    row_end();

    cell("a key: 16-byte name, 100-byte value, TTL | %.0f B | %.0f B", results[TTLFS].bytes_per_key,
         results[REDIS].bytes_per_key);
    target(results[TTLFS].bytes_per_key <= 384, "at most 384 B");
    row_end();
}

/* Random eviction leaves survivors of each phase scattered among the next one's values. */
static double churn_peak_mib(enum kind kind)
{
    struct peer peer = {.kind = kind, .size_bytes = CHURN_BYTES, .policy = "allkeys-random"};

    peer_start(&peer);
    client_churn(&peer);
    const double peak_mib = process_memory_mib(peer.pid, "VmHWM:");
    peer_stop(&peer);
    return peak_mib;
}

static void report_churn(void)
{
    const double most_mib = 1.15 * (double)CHURN_BYTES / MIB + 16;
    const double peak_mib = churn_peak_mib(TTLFS);

    cell("peak under churn of shifting sizes, limit %zu MiB | %.1f MiB | %.1f MiB",
         CHURN_BYTES / MIB, peak_mib, churn_peak_mib(REDIS));
    target(peak_mib <= most_mib, "at most %.1f MiB", most_mib);
    row_end();
}

static void report_release(size_t value_bytes)
{
    struct peer peer = {.kind = TTLFS};
    const size_t keys = EXPIRE_BYTES / value_bytes;

    peer_start(&peer);
    struct client client = client_open(&peer, value_bytes);
    client_each(&client, call_put, 0, keys);
    const double full_mib = resident_mib(&peer);
    client_expire_together(&client, keys, SPARE_EVERY);
    double fell_s = NAN;
    for (double waited_s; (waited_s = date_s() - client.deadline_s) < PATIENCE_S; sleep_s(0.05)) {
        if (isnan(fell_s) && resident_mib(&peer) < SETTLED_MIB)
            fell_s = waited_s;
    }
    const double left_mib = resident_mib(&peer);

    client.thorough = true;
    for (size_t key = 0; key < keys; key += SPARE_EVERY)
        call_get(&client, key);
    call_miss(&client, 1);

    cell("%.1f s after 99%% of %zu MB in %zu-byte values expire | %.1f MiB, from %.1f | -",
         PATIENCE_S, EXPIRE_BYTES / 1000000, value_bytes, left_mib, full_mib);
    target(left_mib < SETTLED_MIB, "under %d MiB (after %.1f s)", SETTLED_MIB, fell_s);
    row_end();
    client_close(&client);
    peer_stop(&peer);
}

void section_memory(void)
{
    table("Reclaim and memory", "Memory is the server's resident set, without the kernel's caches.",
          "Case | ttlfs | Redis");
    report_reclaim();
    report_churn();
    report_release(1000);
    report_release(200000);
}
