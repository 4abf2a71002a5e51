/*
 * allkeys-cost: GreedyDual-Size-Frequency. It keeps the keys that save the most time for their
 * size.
 *
 * A key's worth is its effort, over its size, times the square root of its uses. Its rank is that
 * plus the level, which is the rank of the last victim. As the level rises, keys that are not used
 * fall behind. The square root, where the published algorithm has the plain count, keeps the policy
 * from losing to LRU when all keys cost the same and recency is what counts.
 *
 * A key that is worth a million others would outlast a million turnovers of the cache, so each
 * eviction also looks at one key at random, and takes that if it has been unused for long.
 *
 * Worths span too many powers of ten for an integer. So a rank is the bits of a positive double,
 * which sort as the double does, with the key's uses and age in the lowest.
 */
#include <math.h>
#include <string.h>

#include "common/util.h"
#include "store/eviction/pool.h"
#include "store/eviction/ranks.h"
#include "store/state.h"

#define USES_MASK   INT64_C(0x0f)
#define EPOCH_MASK  INT64_C(0x70) /* of its last use */
#define EPOCH_SHIFT 4
#define UNPRICED    INT64_C(0x80) /* It is to be ranked afresh when it can next be evicted. */
#define LOW_BITS    INT64_C(0xff)

/* This keeps every level far below 2, whose bits would be taken for a turnover about to overflow.
 */
#define SCALE 0x1p-200

/* The ticks count evictions, in fixed point, as a multiple of the cache. */
#define TURNOVER (INT64_C(1) << 32)
#define EPOCH    (16 * TURNOVER)

/* A key that was last used this many epochs ago is taken whatever it is worth. */
#define STALE_EPOCHS 4

static double to_level(int64_t rank)
{
    double level;

    rank &= ~LOW_BITS;
    memcpy(&level, &rank, sizeof level);
    return level;
}

static int64_t to_rank(double level)
{
    int64_t rank;

    memcpy(&rank, &level, sizeof rank);
    return rank & ~LOW_BITS;
}

static int64_t epoch_bits(const struct policy_state *state)
{
    return state->ticks / EPOCH << EPOCH_SHIFT & EPOCH_MASK;
}

static int64_t price(const struct store *store, struct policy_state *state, const struct node *key)
{
    const int64_t uses = MAX(key->rank & USES_MASK, 1);
    const double worth =
        SCALE * sqrt((double)uses) * (double)effort_of(store, key) / (double)pool_cost(store, key);
    const double level = to_level(state->turnover);

    /* The level creeps up, by next to nothing, so that of two equals the later used stays. */
    state->turnover = MAX(to_rank(level + worth * 0x1p-32), state->turnover + LOW_BITS + 1);
    return to_rank(level + worth) | epoch_bits(state) | uses;
}

int64_t by_worth(struct store *store, struct budget *budget, const struct node *key,
                 enum key_event event)
{
    switch (event) {
    case KEY_CREATED:
    case KEY_ADOPTED:
        return UNPRICED | 1;
    case KEY_OPENED:
        return UNPRICED | MIN((key->rank & USES_MASK) + 1, USES_MASK);
    case KEY_MODIFIED:
    case KEY_REVALUED:
        return UNPRICED | (key->rank & USES_MASK);
    case KEY_POOLED:
        return key->rank & UNPRICED ? price(store, &budget->policy_state, key) : key->rank;
    default:
        return key->rank;
    }
}

struct node *least_worth(struct store *store, struct budget *budget)
{
    struct policy_state *state = &budget->policy_state;
    const size_t keys = pool_candidates(budget);
    struct node *sample = pool_candidate(budget, random_below(store, keys));
    struct node *least = pool_candidate(budget, 0);

    /* Only the epoch's low bits matter, so the ticks may wrap at any multiple of those. */
    state->ticks = (state->ticks + TURNOVER / (int64_t)keys) % (EPOCH << 16);
    if (((epoch_bits(state) - (sample->rank & EPOCH_MASK)) & EPOCH_MASK) >> EPOCH_SHIFT >=
        STALE_EPOCHS)
        return sample;

    /* While it takes over from another policy, a rank may be that one's, and no level. */
    if (!budget->reranks)
        state->turnover = MAX(state->turnover, least->rank & ~LOW_BITS);
    return least;
}
