/* What budgets and units add to a call, beside a plain mount with the same directories. */
#include <sys/stat.h>
#include <sys/xattr.h>

#include "tests/bench/bench.h"

#define KEYS_IN_ALL scaled(100000)
#define CALLS       scaled(2000)
#define HOT_KEYS    16
#define STRIDE      7368787 /* a prime, so that stepping by it visits every key before any twice */
#define MANY_ROUNDS 15      /* A difference of a few percent needs more than the usual. */

enum {
    PLAIN,
    GROUPED,
    SIDES
};

static const struct layout {
    const char *label;
    size_t directories;
    const char *attribute, *value; /* of each */
} layouts[] = {
    {"1,000 budgets", 1000, "user.size", "1M"},
    {"100,000 units", 100000, "user.unit", "0"},
};

static const struct step {
    const char *name;
    call *timed;
    size_t keys; /* that it goes round, or 0 for all */
} steps[] = {
    {"hot read", call_get, HOT_KEYS},
    {"scattered read", call_get, 0},
    {"scattered overwrite", call_put, 0},
};

struct heat {
    const struct client *clients;
    const struct step *step;
};

static double run_round(const void *context, size_t side)
{
    static size_t next[SIDES];
    const struct heat *heat = context;
    const size_t keys = heat->step->keys ? heat->step->keys : KEYS_IN_ALL;
    const size_t calls = CALLS;
    const double start_s = now_s();

    for (size_t i = 0; i < calls; i++)
        heat->step->timed(&heat->clients[side], next[side]++ * STRIDE % keys);
    return (now_s() - start_s) * 1e6 / (double)calls;
}

static struct client furnish(struct peer *peer, const struct layout *layout, bool is_grouped)
{
    char path[64];

    *peer = (struct peer){.kind = TTLFS, .directories = scaled(layout->directories)};
    peer_start(peer);
    for (size_t i = 0; i < peer->directories; i++) {
        FORMAT(path, "%s/%zu", peer->path, i);
        CHECK(mkdir(path, 0700) == 0);
        CHECK(!is_grouped ||
              setxattr(path, layout->attribute, layout->value, strlen(layout->value), 0) == 0);
    }
    struct client client = client_open(peer, SMALL_BYTES);
    client_each(&client, call_put, 0, KEYS_IN_ALL);
    VERIFY(client_count(&client, KEYS) == KEYS_IN_ALL);
    return client;
}

static void report_layout(const struct layout *layout)
{
    struct peer peers[SIDES];
    struct client clients[SIDES];

    for (size_t side = 0; side < SIDES; side++)
        clients[side] = furnish(&peers[side], layout, side == GROUPED);
    sleep_s(AGEING_S);
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++) {
        double us[SIDES];

        race(run_round, &(struct heat){clients, step}, MANY_ROUNDS, SIDES, us);
        cell("%s, %s", layout->label, step->name);
        cell_time(us[PLAIN]);
        cell_time(us[GROUPED]);
        cell("%.2f", us[GROUPED] / us[PLAIN]);
        row_end();
    }
    for (size_t side = 0; side < SIDES; side++) {
        client_close(&clients[side]);
        peer_stop(&peers[side]);
    }
}

void section_groups(void)
{
    table("Budgets and units", "Time for a call on 100,000 small keys, in the same directories.",
          "Call | Plain | With them | Ratio");
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        report_layout(&layouts[i]);
}
