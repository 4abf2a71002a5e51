#include "store/policy.h"

#include <math.h>

#include "store/node.h"
#include "store/parse.h"

/* LFU ranks are base-2 logarithms in fixed point, and this is their 1. */
#define DOUBLING (INT64_C(1) << 32)

/* A use counts half as much once the cache's contents have been replaced this many times. */
#define HALF_LIFE_TURNOVERS 4

static int64_t by_last_use(struct policy_state *state, const struct node *key, enum key_event event)
{
    return event == KEY_RETIMED ? key->rank : ++state->ticks;
}

static int64_t by_last_change(struct policy_state *state, const struct node *key,
                              enum key_event event)
{
    return event == KEY_CREATED || event == KEY_MODIFIED ? ++state->ticks : key->rank;
}

/*
 * Rather than fade every old count, make each new use worth more: 2 to the power of the turnover.
 * The rank is the logarithm of a key's total, so it never overflows and nothing is ever rescanned.
 */
static int64_t by_frequency(struct policy_state *state, const struct node *key,
                            enum key_event event)
{
    if (event != KEY_CREATED && event != KEY_OPENED)
        return key->rank;

    /* The tick is next to nothing, and breaks ties in favour of the more recent key. */
    const int64_t use = state->turnover + ++state->ticks;
    if (event == KEY_CREATED)
        return use;

    const int64_t larger = use > key->rank ? use : key->rank;
    const double gap = fabs((double)(use - key->rank)) / (double)DOUBLING;
    return larger + (int64_t)(log2(1 + exp2(-gap)) * (double)DOUBLING);
}

static int64_t by_deadline(struct policy_state *state, const struct node *key, enum key_event event)
{
    (void)state;
    (void)event;
    /* A file that mknod has just made is the only one to be in a pool with its TTL paused. */
    const struct lifetime *lifetime = &key->lifetime;
    return lifetime->paused ? time_after(key->born_ns, lifetime->ttl_ns) : lifetime->deadline_ns;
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
