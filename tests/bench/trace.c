/* Workloads for hit ratios, and their replay. */
#include "tests/bench/bench.h"

#define SYNTHETIC_KEYS 50000
#define HOT_PASSES     10
#define SCAN_ROOMS     5 /* The scan is this many times as long as the cache. */

static struct trace trace_new(const char *name, size_t most_requests)
{
    VERIFY(most_requests > 0);
    return (struct trace){.name = name, .keys = allocate(most_requests, sizeof(uint32_t))};
}

static size_t requests_wanted(void)
{
    const char *text = getenv("REQUESTS");
    return text ? strtoul(text, NULL, 10) : scaled(100000);
}

struct trace trace_read(const char *path)
{
    const size_t wanted = requests_wanted();
    struct trace trace = trace_new(basename(path), wanted);
    FILE *file = fopen(path, "re");
    char line[32], *end;

    CHECK(file);
    while (trace.length < wanted && fgets(line, sizeof line, file)) {
        const unsigned long key = strtoul(line, &end, 10);
        if (end == line || key > UINT32_MAX)
            errx(1, "line %zu of trace %s is not a key's number", trace.length + 1, trace.name);
        trace.keys[trace.length++] = (uint32_t)key;
    }
    CHECK(!ferror(file) && fclose(file) == 0);
    VERIFY(trace.length > 0);
    return trace;
}

/* Key k is asked for in proportion to about 1/k. */
struct trace trace_synthetic(void)
{
    const size_t wanted = requests_wanted();
    struct trace trace = trace_new("synthetic Zipf", wanted);
    unsigned seed = 1;

    while (trace.length < wanted)
        trace.keys[trace.length++] =
            (uint32_t)pow(SYNTHETIC_KEYS, (double)rand_r(&seed) / RAND_MAX);
    return trace;
}

static void append_range(struct trace *trace, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        trace->keys[trace->length++] = (uint32_t)(first + i);
}

struct trace trace_flood(size_t keys)
{
    struct trace trace = trace_new("every key once", keys);

    append_range(&trace, 0, keys);
    return trace;
}

/* Only the last pass over the hot keys is scored: it finds those that outlived the scan. */
struct trace trace_scan(size_t room_keys)
{
    const size_t hot = room_keys / 2;
    const size_t cold = room_keys * SCAN_ROOMS;
    struct trace trace = trace_new("a hot set after a scan", (HOT_PASSES + 1) * hot + cold);

    for (size_t pass = 0; pass < HOT_PASSES; pass++)
        append_range(&trace, 0, hot);
    append_range(&trace, hot, cold);
    trace.warm_up = trace.length;
    append_range(&trace, 0, hot);
    return trace;
}

double trace_hit_ratio(const struct trace *trace, request *serve, void *cache)
{
    size_t hits = 0;

    for (size_t i = 0; i < trace->length; i++)
        hits += serve(cache, trace->keys[i]) && i >= trace->warm_up;
    return (double)hits / (double)(trace->length - trace->warm_up);
}
