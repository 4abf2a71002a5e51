/* The lfu policies: a key's rank is how often it was used, with older uses counting for less. */
#include <math.h>

#include "common/util.h"
#include "store/eviction/pool.h"
#include "store/eviction/ranks.h"
#include "store/state.h"

/* LFU ranks are base-2 logarithms in fixed point, and this is their 1. */
#define DOUBLING (INT64_C(1) << 32)

/* A use counts half as much once the cache's contents have been replaced this many times. */
#define HALF_LIFE_TURNOVERS 2

/*
 * Rather than fade every old count, make each new use worth more: 2 to the power of the turnover.
 * The rank is the logarithm of a key's total, so nothing is ever rescanned.
 */
int64_t by_frequency(struct store *store, struct budget *budget, const struct node *key,
                     enum key_event event)
{
    struct policy_state *state = &budget->policy_state;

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

struct node *least_frequent(struct store *store, struct budget *budget)
{
    (void)store;
    budget->policy_state.turnover +=
        DOUBLING / HALF_LIFE_TURNOVERS / (int64_t)pool_candidates(budget);
    return pool_candidate(budget, 0);
}
