/* What a store costs while nobody uses it. */
#include "tests/bench/bench.h"

#define WATCH_MS     10000
#define MOST_PERCENT 0.1

static const struct sleeper {
    enum kind kind;
    size_t keys;
} sleepers[] = {{TTLFS, 0}, {TTLFS, 10000}, {REDIS, 0}, {REDIS, 10000}};

void section_idle(void)
{
    struct peer peers[COUNT_OF(sleepers)];
    double cpu_s[COUNT_OF(sleepers)];

    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        peers[i] = (struct peer){.kind = sleepers[i].kind, .expiring = true};
        peer_start(&peers[i]);
        struct client client = client_open(&peers[i], SMALL_BYTES);
        client_each(&client, call_put, 0, scaled(sleepers[i].keys));
        client_close(&client);
    }
    sleep_s(AGEING_S);

    const double start_s = now_s();
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        cpu_s[i] = process_cpu_s(peers[i].pid);
    sleep_s((double)scaled(WATCH_MS) / 1e3);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        cpu_s[i] = process_cpu_s(peers[i].pid) - cpu_s[i];
    const double watched_s = now_s() - start_s;

    table("Idle", "CPU time of all the server's threads, with no client.",
          "Server | Keys, each with a TTL | Share of a core");
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        const double percent = 100 * cpu_s[i] / watched_s;
        cell("%s | %zu | %.3f%%", kind_names[peers[i].kind], scaled(sleepers[i].keys), percent);
        if (peers[i].kind == TTLFS)
            target(percent < MOST_PERCENT, "under %g%%", MOST_PERCENT);
        row_end();
        peer_stop(&peers[i]);
    }
}
