/* What each call costs a C program, on every kind of peer. */
#include "tests/bench/bench.h"

#define HOT_KEYS     4 /* for each client */
#define HOT_CALLS    3200
#define OTHER_CALLS  1000
#define ROUND_BYTES  (32 * MIB) /* Rounds of large values make fewer calls. */
#define FULL_BYTES   (4 * MIB)
#define MOST_CLIENTS 32

/* The keys that a round works on. */
enum keys {
    HOT,      /* a few, over and over, that are over a second old */
    SHARED,   /* one such key for all the clients, of which every other one writes it */
    MISSING,  /* a few, over and over, that do not exist */
    FRESH,    /* once each, written just before */
    NEW,      /* once each, never seen before */
    EVICTING, /* the same, on a peer that is full */
};

static const struct scenario {
    const char *name;
    size_t value_bytes;
    size_t clients;
    enum keys keys;
    call *timed;
    call *verify;
    struct goal goal;
} scenarios[] = {
    {"hot read", 10, 1, HOT, call_get, call_get, NO_GOAL},
    {"hot read",
     100,
     1,
     HOT,
     call_get,
     call_get,
     {{[REDIS] = 1.25, [BINDFS] = 2}, .charted = true}},
    {"hot read", 64 * KIB, 1, HOT, call_get, call_get, {{[REDIS] = 2.5}, .charted = true}},
    {"hot read", MIB, 1, HOT, call_get, call_get, {{[REDIS] = 2}, .charted = true}},
    {"hot read", 100, 4, HOT, call_get, call_get, NO_GOAL},
    {"hot read", 100, 32, HOT, call_get, call_get, CHARTED},
    {"first read", 100, 1, FRESH, call_get, call_get, CHARTED},
    {"first read", 64 * KIB, 1, FRESH, call_get, call_get, NO_GOAL},
    {"first read", MIB, 1, FRESH, call_get, call_get, NO_GOAL},
    {"first read", GIB, 1, FRESH, call_get, call_get, NO_GOAL},
    {"hot stat", 100, 1, HOT, call_stat, call_get, {{[REDIS] = 8}, .charted = true}},
    {"repeated miss", 0, 1, MISSING, call_miss, NULL, {{[REDIS] = 6}, .charted = true}},
    {"new key", 10, 1, NEW, call_put, call_get, NO_GOAL},
    {"new key", 100, 1, NEW, call_put, call_get, {{[BINDFS] = 2}, .charted = true}},
    {"new key", 64 * KIB, 1, NEW, call_put, call_get, NO_GOAL},
    {"new key", MIB, 1, NEW, call_put, call_get, NO_GOAL},
    {"new key", GIB, 1, NEW, call_put, call_get, NO_GOAL},
    {"overwrite", 10, 1, HOT, call_put, call_get, NO_GOAL},
    {"overwrite",
     100,
     1,
     HOT,
     call_put,
     call_get,
     {{[REDIS] = 0.6, [BINDFS] = 2}, .charted = true}},
    {"overwrite", 64 * KIB, 1, HOT, call_put, call_get, {{[REDIS] = 1.1}, .charted = true}},
    {"overwrite", MIB, 1, HOT, call_put, call_get, NO_GOAL},
    {"overwrite", 100, 4, HOT, call_put, call_get, NO_GOAL},
    {"overwrite", 100, 32, HOT, call_put, call_get, NO_GOAL},
    {"one key read and written", 100, 4, SHARED, call_get, call_get, NO_GOAL},
    {"one key read and written", 100, 32, SHARED, call_get, call_get, NO_GOAL},
    {"write that evicts", 100, 1, EVICTING, call_put, NULL, NO_GOAL},
    {"append", 100, 1, FRESH, call_append, was_appended, NO_GOAL},
    {"set TTL", 100, 1, FRESH, call_expire, was_given_deadline, NO_GOAL},
    {"rename", 100, 1, FRESH, call_rename, was_renamed, NO_GOAL},
    {"delete", 100, 1, FRESH, call_remove, call_miss, NO_GOAL},
};

/* One client's part of a round. */
struct job {
    struct client client;
    call *timed;
    size_t first, keys, calls;
};

static struct peer ample[KINDS];
static struct peer full[] = {{.kind = TTLFS, .size_bytes = FULL_BYTES},
                             {.kind = REDIS, .size_bytes = FULL_BYTES}};

static size_t reserve_keys(size_t count)
{
    static size_t next = COUNT_OF(scenarios) * MOST_CLIENTS * HOT_KEYS;
    return (next += count) - count;
}

static size_t first_hot_key(const struct scenario *scenario, size_t client)
{
    return ((size_t)(scenario - scenarios) * MOST_CLIENTS + client) * HOT_KEYS;
}

static bool is_huge(const struct scenario *scenario)
{
    return scenario->value_bytes > CHUNK_BYTES;
}

static size_t value_bytes_of(const struct scenario *scenario)
{
    return is_huge(scenario) ? scaled(scenario->value_bytes / MIB) * MIB : scenario->value_bytes;
}

static bool takes_part(const struct scenario *scenario, size_t kind)
{
    if (scenario->keys == EVICTING || scenario->timed == call_expire)
        return kind == TTLFS || kind == REDIS;
    if (scenario->keys == SHARED) /* On the others, readers would get empty values. */
        return kind == TTLFS || kind == REDIS;
    return kind != REDIS || !is_huge(scenario);
}

static struct job job_prepare(const struct scenario *scenario, const struct peer *peer, size_t nth)
{
    const bool repeats =
        scenario->keys == HOT || scenario->keys == SHARED || scenario->keys == MISSING;
    const size_t calls =
        MIN(repeats ? HOT_CALLS : OTHER_CALLS, howmany(ROUND_BYTES, MAX(scenario->value_bytes, 1)));
    struct job job = {client_open(peer, value_bytes_of(scenario)), scenario->timed,
                      .calls = scaled(calls / scenario->clients)};

    job.keys = repeats ? HOT_KEYS : job.calls;
    job.calls = roundup(job.calls, job.keys);
    job.first = repeats ? first_hot_key(scenario, nth) : reserve_keys(job.keys);
    if (scenario->timed == call_put) /* or a lost overwrite would go unseen */
        job.client.version = reserve_keys(1);
    if (scenario->keys == SHARED) {
        job.first = first_hot_key(scenario, 0);
        job.keys = 1;
        job.timed = nth % 2 ? call_put : call_get;
    }
    if (scenario->keys == FRESH)
        client_each(&job.client, call_put, job.first, job.keys);
    /* One call first, so that the server has accepted the connection. */
    call_miss(&job.client, reserve_keys(1));
    return job;
}

static void job_run(void *item)
{
    const struct job *job = item;

    for (size_t i = 0; i < job->calls; i++)
        job->timed(&job->client, job->first + i % job->keys);
}

static void job_finish(const struct scenario *scenario, struct job *job)
{
    job->client.thorough = true;
    if (scenario->verify)
        client_each(&job->client, scenario->verify, job->first, job->keys);
    if (scenario->keys != HOT && scenario->value_bytes > KIB)
        client_each(&job->client, call_remove, job->first, job->keys);
    client_close(&job->client);
}

static double run_round(const void *context, size_t kind)
{
    const struct scenario *scenario = context;
    const size_t clients = scenario->clients;
    const bool evicts = scenario->keys == EVICTING;
    struct job jobs[MOST_CLIENTS];

    if (!takes_part(scenario, kind))
        return NAN;
    VERIFY(clients > 0 && clients <= MOST_CLIENTS);
    for (size_t i = 0; i < clients; i++)
        jobs[i] = job_prepare(scenario, evicts ? &full[kind] : &ample[kind], i);

    const size_t evicted = evicts ? client_count(&jobs->client, EVICTED) : 0;
    const double taken_s = in_parallel(job_run, jobs, clients, sizeof *jobs);
    VERIFY(!evicts || client_count(&jobs->client, EVICTED) > evicted);

    for (size_t i = 0; i < clients; i++)
        job_finish(scenario, &jobs[i]);
    return taken_s * 1e6 / (double)(jobs->calls * clients);
}

static void write_hot_keys(const struct peer *peer)
{
    for (const struct scenario *s = scenarios; s < scenarios + COUNT_OF(scenarios); s++) {
        if (s->keys == HOT || s->keys == SHARED) {
            struct client client = client_open(peer, s->value_bytes);
            client_each(&client, call_put, first_hot_key(s, 0), s->clients * HOT_KEYS);
            client_close(&client);
        }
    }
}

static void fill(const struct peer *peer)
{
    struct client client = client_open(peer, SMALL_BYTES);

    while (client_count(&client, EVICTED) == 0)
        client_each(&client, call_put, reserve_keys(OTHER_CALLS), OTHER_CALLS);
    client_close(&client);
}

static void report(const struct scenario *scenario)
{
    const size_t bytes = value_bytes_of(scenario);
    const size_t unit = bytes >= GIB ? 3 : bytes >= MIB ? 2 : bytes >= KIB;
    char size[32] = "", clients[32] = "", label[96];
    double us[KINDS];

    if (bytes > 0)
        FORMAT(size, ", %zu %s", bytes >> 10 * unit,
               (const char *[]){"B", "KiB", "MiB", "GiB"}[unit]);
    if (scenario->clients > 1)
        FORMAT(clients, ", %zu clients", scenario->clients);
    FORMAT(label, "%s%s%s", scenario->name, size, clients);
    race(run_round, scenario, is_huge(scenario) ? 1 : ROUNDS, KINDS, us);
    comparison_row(label, us, &scenario->goal);
}

void section_client(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        ample[kind].kind = kind;
        peer_start(&ample[kind]);
        write_hot_keys(&ample[kind]);
    }
    for (size_t i = 0; i < COUNT_OF(full); i++) {
        peer_start(&full[i]);
        fill(&full[i]);
    }
    sleep_s(AGEING_S);

    comparison_table("From C", "Time for a call, with its open and close; for several clients, "
                               "elapsed time over all their calls.");
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        report(&scenarios[i]);

    for (enum kind kind = 0; kind < KINDS; kind++)
        peer_stop(&ample[kind]);
    for (size_t i = 0; i < COUNT_OF(full); i++)
        peer_stop(&full[i]);
}
