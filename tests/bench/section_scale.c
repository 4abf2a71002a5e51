/* Whether calls slow down as keys grow in number, and whether big events hold anybody up. */
#include "tests/bench/bench.h"

#define CALLS      scaled(1000) /* in a round: every key of the smallest mount, once */
#define STRIDE     7368787 /* a prime, so that stepping by it visits every key before any twice */
#define MOST_RATIO 1.3
#define FEW_ROUNDS 3 /* Most start with a wait. */

enum {
    SMALLEST,
    MIDDLE,
    LARGEST,
    SIZES
};

enum keys {
    STORED,    /* scattered over the crowd */
    REWRITTEN, /* the same, with a write since any read, so that no size has them better cached */
    UNSEEN,
};

static const struct step {
    const char *name;
    enum keys keys;
    call *timed;
    call *undo; /* untimed, to keep the number of keys */
} steps[] = {
    {"first read", REWRITTEN, call_get, NULL}, {"stat", STORED, call_stat, NULL},
    {"overwrite", STORED, call_put, NULL},     {"set TTL", STORED, call_expire, NULL},
    {"miss", UNSEEN, call_miss, NULL},         {"new key", UNSEEN, call_put, call_remove},
};

struct heat {
    struct crowd *const *crowds;
    const struct step *step;
};

static double run_calls(const struct crowd *crowd, enum keys keys, call *action, size_t first)
{
    const size_t calls = CALLS;
    const double start_s = now_s();

    for (size_t i = first; i < first + calls; i++)
        action(&crowd->client, keys == UNSEEN ? crowd->keys + i : i * STRIDE % crowd->keys);
    return (now_s() - start_s) * 1e6 / (double)calls;
}

static double run_round(const void *context, size_t size)
{
    static size_t next;
    const struct heat *heat = context;
    const struct step *step = heat->step;
    const struct crowd *crowd = heat->crowds[size];
    const size_t first = next += CALLS;

    if (step->keys == REWRITTEN)
        run_calls(crowd, step->keys, call_put, first);
    /* Or a small mount would gain from leases on its few keys, and any on its directories. */
    if (step->keys != UNSEEN || crowd->peer.nested)
        sleep_s(LEASE_S);
    const double us = run_calls(crowd, step->keys, step->timed, first);
    if (step->undo)
        run_calls(crowd, step->keys, step->undo, first);
    return us;
}

static void report_step(struct crowd *const *crowds, const struct step *step)
{
    double us[SIZES];

    race(run_round, &(struct heat){crowds, step}, FEW_ROUNDS, SIZES, us);
    const double ratio = us[LARGEST] / us[MIDDLE];
    cell("%s", step->name);
    for (size_t size = 0; size < SIZES; size++)
        cell_time(us[size]);
    cell("%.2f", ratio);
    target(ratio <= MOST_RATIO, "at most %g", MOST_RATIO);
    row_end();
}

static void sizes_table(const char *title, const char *note, struct crowd *const *crowds)
{
    char columns[128];

    FORMAT(columns, "Call | %zu keys | %zu keys | %zu keys | Last over middle",
           crowds[SMALLEST]->keys, crowds[MIDDLE]->keys, crowds[LARGEST]->keys);
    table(title, note, columns);
}

static void report_calls(const char *title, struct crowd *const *crowds)
{
    sleep_s(AGEING_S);
    sizes_table(title, "Time for a call on scattered keys, none under a kernel lease.", crowds);
    for (size_t size = 0; size < SIZES; size++)
        crowds[size]->client.deadline_s = date_s() + 3600;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        report_step(crowds, &steps[i]);
}

static void report_policies(struct crowd *const *crowds)
{
    const char *list = getenv("POLICIES");
    VERIFY(list);
    char *policies = strdup(list);
    CHECK(policies);

    for (size_t size = 0; size < SIZES; size++) {
        const size_t used_bytes = client_count(&crowds[size]->client, USED_BYTES);
        peer_resize(&crowds[size]->peer, MAX(used_bytes, 64 * KIB));
    }
    sizes_table("Scale: writes that evict", "Time for a new key on a flat, full mount.", crowds);
    for (char *rest = policies; rest;) {
        const char *policy = strsep(&rest, "\n");
        size_t evicted[SIZES];

        for (size_t size = 0; size < SIZES; size++) {
            const struct client *client = &crowds[size]->client;
            peer_set(client->peer, "policy", policy);
            while (client_count(client, EVICTED) == 0)
                run_round(&(struct heat){crowds, &(struct step){NULL, UNSEEN, call_put, NULL}},
                          size);
            evicted[size] = client_count(client, EVICTED);
        }
        report_step(crowds, &(struct step){policy, UNSEEN, call_put, NULL});
        for (size_t size = 0; size < SIZES; size++)
            VERIFY(client_count(&crowds[size]->client, EVICTED) > evicted[size]);
    }
    free(policies);
}

static struct waits expire_all(struct crowd *crowd)
{
    client_expire_together(&crowd->client, crowd->keys, 0);
    struct bystander *bystander = bystander_start(&crowd->peer);
    while (client_count(&crowd->client, KEYS) > 1)
        sleep_s(0.02);
    sleep_s(LEASE_S); /* Giving the memory back is part of it. */
    return bystander_stop(bystander);
}

static struct waits halve(struct crowd *crowd)
{
    const size_t half_bytes = client_count(&crowd->client, USED_BYTES) / 2;

    peer_set(&crowd->peer, "policy", "allkeys-lru"); /* It spares the bystander's key. */
    struct bystander *bystander = bystander_start(&crowd->peer);
    peer_resize(&crowd->peer, half_bytes);
    while (client_count(&crowd->client, USED_BYTES) > half_bytes)
        sleep_s(0.02);
    sleep_s(LEASE_S);
    return bystander_stop(bystander);
}

void section_scale(void)
{
    struct crowd *const flat[SIZES] = {crowd_new(MILLION / 1000, false),
                                       crowd_new(MILLION / 10, false), crowd_shared()};
    report_calls("Scale: one directory", flat);
    report_policies(flat);

    struct crowd *const nested[SIZES] = {crowd_new(MILLION / 1000, true),
                                         crowd_new(MILLION / 10, true), crowd_new(MILLION, true)};
    report_calls("Scale: two levels of directories", nested);

    waits_table(
        "Scale: another client's waits",
        "It reads a key of its own on the largest mount. Its waits include the machine's own "
        "hiccups, which it cannot tell from the daemon's.");
    waits_row("the mount grows, flat", flat[LARGEST]->growing);
    waits_row("the mount grows, nested", nested[LARGEST]->growing);
    waits_row("the size is halved, flat", halve(flat[LARGEST]));
    waits_row("all keys expire at once, nested", expire_all(nested[LARGEST]));

    for (size_t size = 0; size < SIZES; size++) {
        crowd_free(flat[size]);
        crowd_free(nested[size]);
    }
}
