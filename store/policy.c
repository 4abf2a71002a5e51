#include <math.h>

#include "store/internal.h"
#include "store/parse.h"

/* LFU ranks are base-2 logarithms in fixed point, and this is their 1. */
#define DOUBLING (INT64_C(1) << 32)

/* A use counts half as much once the cache's contents have been replaced this many times. */
#define HALF_LIFE_TURNOVERS 2

/* The time, made to rise strictly. */
static int64_t stamp(struct store *store)
{
    struct policy_state *state = &store->policy_state;
    return state->ticks = MAX(state->ticks + 1, store->now.wall_ns);
}

static int64_t not_in_future(const struct store *store, int64_t time_ns)
{
    return MIN(MAX(time_ns, 0), store->now.wall_ns);
}

int64_t policy_guess_last_use(const struct store *store, const struct node *key)
{
    return not_in_future(store, MAX(key->atime_ns, key->mtime_ns));
}

static int64_t by_last_use(struct store *store, const struct node *key, enum key_event event)
{
    if (event == KEY_ADOPTED)
        return policy_guess_last_use(store, key);
    return event == KEY_POOLED || event == KEY_MOVED ? key->rank : stamp(store);
}

static int64_t by_last_change(struct store *store, const struct node *key, enum key_event event)
{
    if (event == KEY_ADOPTED)
        return not_in_future(store, key->mtime_ns);
    return event == KEY_CREATED || event == KEY_MODIFIED ? stamp(store) : key->rank;
}

/*
 * Rather than fade every old count, make each new use worth more: 2 to the power of the turnover.
 * The rank is the logarithm of a key's total, so nothing is ever rescanned.
 */
static int64_t by_frequency(struct store *store, const struct node *key, enum key_event event)
{
    struct policy_state *state = &store->policy_state;

    if (event != KEY_CREATED && event != KEY_OPENED && event != KEY_ADOPTED)
        return key->rank;

    /* A tick is next to nothing, and breaks ties in favour of the more recent key. */
    const int64_t use = DOUBLING + state->turnover + ++state->ticks;
    if (event == KEY_CREATED)
        return use;
    if (event == KEY_ADOPTED)
        return use - MIN((store->now.wall_ns - policy_guess_last_use(store, key)) / MILLISECOND,
                         DOUBLING);

    const double gap = fabs((double)use - (double)key->rank) / (double)DOUBLING;
    return MAX(use, key->rank) + (int64_t)(log2(1 + exp2(-gap)) * (double)DOUBLING);
}

static int64_t by_deadline(struct store *store, const struct node *key, enum key_event event)
{
    (void)store;
    return event == KEY_POOLED ? MAX(lifetime_due(key), 0) : 0;
}

static int64_t unranked(struct store *store, const struct node *key, enum key_event event)
{
    (void)store, (void)key, (void)event;
    return 0;
}

static struct node *lowest(struct store *store)
{
    return evict_candidate(store, 0);
}

static struct node *least_frequent(struct store *store)
{
    store->policy_state.turnover +=
        DOUBLING / HALF_LIFE_TURNOVERS / (int64_t)evict_candidates(store);
    return lowest(store);
}

static struct node *any(struct store *store)
{
    return evict_candidate(store, random_below(store, evict_candidates(store)));
}

const struct policy policies[] = {
    {"allkeys-lru", "lru", ALL_KEYS, by_last_use, lowest},
    {"allkeys-lfu", "lfu", ALL_KEYS, by_frequency, least_frequent},
    {"allkeys-lrm", "lrm", ALL_KEYS, by_last_change, lowest},
    {"allkeys-random", "random", ALL_KEYS, unranked, any},
    {"allkeys-adaptive", "adaptive", ALL_KEYS, adaptive_rank, adaptive_pick},
    {"volatile-lru", NULL, KEYS_WITH_DEADLINE, by_last_use, lowest},
    {"volatile-lfu", NULL, KEYS_WITH_DEADLINE, by_frequency, least_frequent},
    {"volatile-lrm", NULL, KEYS_WITH_DEADLINE, by_last_change, lowest},
    {"volatile-random", NULL, KEYS_WITH_DEADLINE, unranked, any},
    {"volatile-ttl", "ttl", KEYS_WITH_DEADLINE, by_deadline, lowest},
    {"noeviction", NULL, NO_KEYS, unranked, lowest},
    {NULL, NULL, NO_KEYS, NULL, NULL},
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
