/* The time that real servers leave their clients to spend on making keys again. */
#include <glob.h>
#include <sys/xattr.h>

#include "tests/bench/bench.h"

#define ROOM_BYTES  (12 * MIB)
#define EQUAL_BYTES 10000

/* Redis counts its own start-up and buffers against its limit, so it is given that much more. */
#define REDIS_EXTRA_BYTES MIB

enum {
    COST,
    LRU,
    LFU,
    REDIS_LRU,
    REDIS_LFU,
    CACHES
};

struct cache {
    struct peer peer;
    struct client client;
    const struct trace *trace;
    bool are_equal;
    bool *was_made; /* by key */
    double spent_s;
};

/* From `least` to `most`, evenly on a logarithmic scale, and following from `seed` alone. */
static double modelled(uint64_t seed, double least, double most)
{
    uint64_t bits = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    return least * pow(most / least, (double)(bits >> 11) * 0x1p-53);
}

static void set_cost(const struct peer *peer, size_t key, double cost_s)
{
    char path[64];
    char text[32];

    FORMAT(path, "%s/key:%012zu", peer->path, key);
    FORMAT(text, "%.6f", cost_s);
    CHECK(setxattr(path, "user.cost", text, strlen(text), 0) == 0);
}

static bool serve(void *context, size_t key)
{
    struct cache *cache = context;
    const double cost_s = cache->are_equal ? 0.1 : modelled(2 * key, 0.001, 1);

    cache->client.value_bytes =
        cache->are_equal ? EQUAL_BYTES : (size_t)modelled(2 * key + 1, 500, 50000);
    if (client_get(&cache->client, key))
        return true;
    call_put(&cache->client, key);
    if (cache->peer.kind == TTLFS)
        set_cost(&cache->peer, key, cost_s);
    cache->spent_s += cache->was_made[key] ? cost_s : 0;
    cache->was_made[key] = true;
    return false;
}

static void replay(void *item)
{
    struct cache *cache = item;
    uint32_t last_key = 0;

    for (size_t i = 0; i < cache->trace->length; i++)
        last_key = MAX(last_key, cache->trace->keys[i]);
    cache->was_made = allocate((size_t)last_key + 1, sizeof *cache->was_made);
    cache->client = client_open(&cache->peer, EQUAL_BYTES);
    (void)trace_hit_ratio(cache->trace, serve, cache);
    client_close(&cache->client);
    free(cache->was_made);
}

static void report(const struct trace *trace, bool are_equal)
{
    struct cache caches[CACHES] = {
        [COST] = {.peer = {TTLFS, .size_bytes = ROOM_BYTES, .policy = "allkeys-cost"}},
        [LRU] = {.peer = {TTLFS, .size_bytes = ROOM_BYTES, .policy = "allkeys-lru"}},
        [LFU] = {.peer = {TTLFS, .size_bytes = ROOM_BYTES, .policy = "allkeys-lfu"}},
        [REDIS_LRU] = {.peer = {REDIS, .size_bytes = ROOM_BYTES + REDIS_EXTRA_BYTES,
                                .policy = "allkeys-lru"}},
        [REDIS_LFU] = {.peer = {REDIS, .size_bytes = ROOM_BYTES + REDIS_EXTRA_BYTES,
                                .policy = "allkeys-lfu"}},
    };

    for (size_t i = 0; i < CACHES; i++) {
        caches[i].trace = trace;
        caches[i].are_equal = are_equal;
        peer_start(&caches[i].peer);
    }
    in_parallel(replay, caches, CACHES, sizeof *caches);
    cell("%s | %s", trace->name, are_equal ? "equal" : "modelled");
    for (size_t i = 0; i < CACHES; i++) {
        peer_stop(&caches[i].peer);
        cell("%.0f s", caches[i].spent_s);
    }
    cell("%.2f", caches[LRU].spent_s / caches[COST].spent_s);
    cell("%.2f", fmin(caches[REDIS_LRU].spent_s, caches[REDIS_LFU].spent_s) / caches[COST].spent_s);
    row_end();
}

static void report_and_free(struct trace trace)
{
    report(&trace, false);
    report(&trace, true);
    free(trace.keys);
}

void section_remaking(void)
{
    glob_t paths;
    const int status = glob("traces/*", 0, NULL, &paths);

    VERIFY(status == 0 || status == GLOB_NOMATCH);
    table(
        "Time spent on making keys again",
        "Each request reads a key, and on a miss writes it. Costs (1 ms to 1 s) and sizes (0.5 to "
        "50 kB) are modelled, and are added up, not waited for. A key's first making is left out.",
        "Trace | Costs and sizes | ttlfs cost | ttlfs LRU | ttlfs LFU | Redis LRU | Redis LFU | "
        "LRU over cost | The better Redis over cost");
    for (size_t i = 0; status == 0 && i < paths.gl_pathc; i++)
        report_and_free(trace_read(paths.gl_pathv[i]));
    report_and_free(trace_synthetic());
    globfree(&paths);
}
