/* Hit ratios of real servers that have room for the same number of keys. */
#include <glob.h>

#include "tests/bench/bench.h"

/* Large enough that a server's own buffers, which come and go, are worth only a few keys. */
#define VALUE_BYTES 4000
#define MOST_TRIES  6

enum {
    ADAPTIVE,
    LRU,
    LFU,
    REDIS_LRU,
    REDIS_LFU,
    CACHES
};

static const size_t rooms[] = {500, 1000, 4000};

struct cache {
    struct peer peer;
    const struct trace *trace;
    double hit_ratio;
    size_t keys; /* held at the end */
};

static const struct cache uncalibrated[CACHES] = {
    [ADAPTIVE] = {.peer = {TTLFS, .policy = "allkeys-adaptive"}},
    [LRU] = {.peer = {TTLFS, .policy = "allkeys-lru"}},
    [LFU] = {.peer = {TTLFS, .policy = "allkeys-lfu"}},
    [REDIS_LRU] = {.peer = {REDIS, .policy = "allkeys-lru"}},
    [REDIS_LFU] = {.peer = {REDIS, .policy = "allkeys-lfu"}},
};

static bool serve(void *client, size_t key)
{
    const bool hit = client_get(client, key);

    if (!hit)
        call_put(client, key);
    return hit;
}

static void replay_one(void *item)
{
    struct cache *cache = item;
    struct client client = client_open(&cache->peer, VALUE_BYTES);

    cache->hit_ratio = trace_hit_ratio(cache->trace, serve, &client);
    cache->keys = client_count(&client, KEYS);
    client_close(&client);
}

/* All at once, to save time. That only helps Redis, whose LRU clock counts whole seconds. */
static void replay(struct cache caches[CACHES], const struct trace *trace)
{
    for (size_t i = 0; i < CACHES; i++) {
        caches[i].trace = trace;
        peer_start(&caches[i].peer);
    }
    in_parallel(replay_one, caches, CACHES, sizeof *caches);
    for (size_t i = 0; i < CACHES; i++)
        peer_stop(&caches[i].peer);
}

/* Finds each server's limit by overfilling it, counting its keys, and correcting. */
static void calibrate(struct cache caches[CACHES], size_t room_keys)
{
    struct trace flood = trace_flood(2 * room_keys);
    bool close_enough = false;

    for (size_t i = 0; i < CACHES; i++) {
        caches[i] = uncalibrated[i];
        caches[i].peer.size_bytes = room_keys * VALUE_BYTES + MIB;
    }
    for (size_t try = 0; try < MOST_TRIES && !close_enough; try++) {
        replay(caches, &flood);
        close_enough = true;
        for (size_t i = 0; i < CACHES; i++) {
            caches[i].peer.size_bytes += room_keys * VALUE_BYTES;
            caches[i].peer.size_bytes -= caches[i].keys * VALUE_BYTES;
            close_enough &= fabs((double)caches[i].keys / (double)room_keys - 1) < 0.005;
        }
    }
    free(flood.keys);
}

static void report(struct cache caches[CACHES], struct trace trace, size_t room_keys)
{
    const double s3fifo[] = {s3fifo_hit_ratio(&trace, room_keys, 1),
                             s3fifo_hit_ratio(&trace, room_keys, 2)};
    size_t fewest = SIZE_MAX, most = 0;

    replay(caches, &trace);
    for (size_t i = 0; i < CACHES; i++) {
        fewest = MIN(fewest, caches[i].keys);
        most = MAX(most, caches[i].keys);
    }
    cell("%s | %zu | %zu (%zu to %zu)", trace.name, trace.length, room_keys, fewest, most);
    for (size_t i = 0; i < CACHES; i++)
        cell("%.3f", caches[i].hit_ratio);
    cell("%.3f | %.3f", s3fifo[0], s3fifo[1]);

    const double ours = caches[ADAPTIVE].hit_ratio;
    if (trace.warm_up > 0) {
        target(ours >= 0.95, "keeps 95%%");
    } else {
        target(ours > fmax(caches[REDIS_LRU].hit_ratio, caches[REDIS_LFU].hit_ratio),
               "beats Redis");
        target(ours >= fmax(s3fifo[0], s3fifo[1]) - 0.005, "within 0.005 of the better S3-FIFO");
    }
    row_end();
    free(trace.keys);
}

void section_hits(void)
{
    struct cache caches[CACHES];
    glob_t paths;
    const int status = glob("traces/*", 0, NULL, &paths);
    const size_t traces = status == 0 ? paths.gl_pathc : 0;

    VERIFY(status == 0 || status == GLOB_NOMATCH);
    table(
        "Hit ratio",
        "Each request reads a key, and on a miss writes it. In brackets, the keys that the servers "
        "held at the end. S3-FIFO is simulated. Targets are for `allkeys-adaptive`.",
        "Trace | Requests | Room for keys | ttlfs adaptive | ttlfs LRU | ttlfs LFU | Redis LRU | "
        "Redis LFU | S3-FIFO, promoting at 1 hit | at 2");
    const size_t sizes = scaled(COUNT_OF(rooms));
    for (size_t size = 0; size < MIN(sizes, COUNT_OF(rooms)); size++) {
        calibrate(caches, rooms[size]);
        for (size_t i = 0; i < traces; i++)
            report(caches, trace_read(paths.gl_pathv[i]), rooms[size]);
        if (traces == 0)
            report(caches, trace_synthetic(), rooms[size]);
        report(caches, trace_scan(rooms[size]), rooms[size]);
    }
    globfree(&paths);
}
