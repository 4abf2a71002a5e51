/* A client that minds its own key while something big happens to the mount. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/bench/bench.h"

#define OWN_KEY    400000000000
#define PAUSE_S    100e-6
#define MOST_READS ((size_t)(HANG_S / PAUSE_S))

struct bystander {
    struct client client;
    pthread_t thread;
    atomic_bool stop;
    double *waits_us;
    size_t reads;
};

static void *read_until_stopped(void *argument)
{
    struct bystander *bystander = argument;

    do {
        bystander->waits_us[bystander->reads++] =
            client_each(&bystander->client, call_get, OWN_KEY, 1);
        sleep_s(PAUSE_S);
    } while (!bystander->stop && bystander->reads < MOST_READS);
    return NULL;
}

struct bystander *bystander_start(const struct peer *peer)
{
    struct bystander *bystander = allocate(1, sizeof *bystander);

    bystander->client = client_open(peer, SMALL_BYTES);
    bystander->waits_us = allocate(MOST_READS, sizeof *bystander->waits_us);
    call_put(&bystander->client, OWN_KEY);
    VERIFY(pthread_create(&bystander->thread, NULL, read_until_stopped, bystander) == 0);
    return bystander;
}

struct waits bystander_stop(struct bystander *bystander)
{
    bystander->stop = true;
    VERIFY(pthread_join(bystander->thread, NULL) == 0);

    const struct waits waits = {
        .reads = bystander->reads,
        .high_us = percentile(bystander->waits_us, bystander->reads, 0.999),
        .longest_us = percentile(bystander->waits_us, bystander->reads, 1),
    };
    call_remove(&bystander->client, OWN_KEY);
    client_close(&bystander->client);
    free(bystander->waits_us);
    free(bystander);
    return waits;
}

void waits_table(const char *title, const char *note)
{
    table(title, note, "While | Reads | 99.9th percentile | Longest");
}

void waits_row(const char *event, struct waits waits)
{
    cell("%s | %zu", event, waits.reads);
    cell_time(waits.high_us);
    cell_time(waits.longest_us);
    target(waits.high_us < 2000, "percentile under 2 ms");
    target(waits.longest_us < 10000, "longest under 10 ms");
    row_end();
}
