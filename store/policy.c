#include "store/policy.h"

#include <math.h>

#include "store/internal.h"
#include "store/parse.h"

/* LFU ranks are base-2 logarithms in fixed point, and this is their 1. */
#define DOUBLING (INT64_C(1) << 32)

/* A use counts half as much once the cache's contents have been replaced this many times. */
#define HALF_LIFE_TURNOVERS 4

static int64_t stamp(struct policy_state *state, int64_t now_wall_ns)
{
    return state->latest_ns = MAX(state->latest_ns + 1, now_wall_ns);
}

/* From the file's times, which users can set, so only for want of anything better. */
static int64_t last_use_of(const struct node *key, int64_t now_wall_ns)
{
    return MIN(MAX(MAX(key->atime_ns, key->mtime_ns), 0), now_wall_ns);
}

static int64_t by_last_use(struct policy_state *state, const struct node *key, enum key_event event,
                           int64_t now_wall_ns)
{
    if (event == KEY_ADOPTED)
        return last_use_of(key, now_wall_ns);
    return event == KEY_POOLED ? key->rank : stamp(state, now_wall_ns);
}

static int64_t by_last_change(struct policy_state *state, const struct node *key,
                              enum key_event event, int64_t now_wall_ns)
{
    if (event == KEY_ADOPTED)
        return MIN(key->mtime_ns, now_wall_ns);
    return event == KEY_CREATED || event == KEY_MODIFIED ? stamp(state, now_wall_ns) : key->rank;
}

/*
 * Rather than fade every old count, make each new use worth more: 2 to the power of the turnover.
 * The rank is the logarithm of a key's total, so it never overflows and nothing is ever rescanned.
 */
static int64_t by_frequency(struct policy_state *state, const struct node *key,
                            enum key_event event, int64_t now_wall_ns)
{
    if (event == KEY_MODIFIED || event == KEY_POOLED)
        return key->rank;

    /* The count is next to nothing, and breaks ties in favour of the more recent key. */
    const int64_t use = state->turnover + ++state->uses;
    if (event == KEY_CREATED)
        return use;
    if (event == KEY_ADOPTED)
        return use - (now_wall_ns - last_use_of(key, now_wall_ns)) / MILLISECOND;

    const int64_t larger = MAX(use, key->rank);
    const double gap = fabs((double)use - (double)key->rank) / (double)DOUBLING;
    return larger + (int64_t)(log2(1 + exp2(-gap)) * (double)DOUBLING);
}

static int64_t by_deadline(struct policy_state *state, const struct node *key, enum key_event event,
                           int64_t now_wall_ns)
{
    (void)state;
    (void)now_wall_ns;
    return event == KEY_POOLED ? lifetime_due(key) : key->rank;
}

const struct policy policies[] = {
    {"allkeys-lru", "lru", ALL_KEYS, by_last_use},
    {"allkeys-lfu", "lfu", ALL_KEYS, by_frequency},
    {"allkeys-lrm", "lrm", ALL_KEYS, by_last_change},
    {"allkeys-random", "random", ALL_KEYS, NULL},
    {"volatile-lru", NULL, KEYS_WITH_DEADLINE, by_last_use},
    {"volatile-lfu", NULL, KEYS_WITH_DEADLINE, by_frequency},
    {"volatile-lrm", NULL, KEYS_WITH_DEADLINE, by_last_change},
    {"volatile-random", NULL, KEYS_WITH_DEADLINE, NULL},
    {"volatile-ttl", "ttl", KEYS_WITH_DEADLINE, by_deadline},
    {"noeviction", NULL, NO_KEYS, NULL},
    {NULL, NULL, NO_KEYS, NULL},
};

const struct policy *policy_find(const char *name)
{
    for (const struct policy *policy = policies; policy->name; policy++) {
        if (text_is(name, policy->name) ||
            (policy->short_name && text_is(name, policy->short_name)))
            return policy;
    }
    return NULL;
}

void policy_note_eviction(struct policy_state *state, size_t candidates)
{
    state->turnover += DOUBLING / HALF_LIFE_TURNOVERS / (int64_t)candidates;
}
