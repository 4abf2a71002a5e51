/*
 * allkeys-adaptive: S3-FIFO, with a probation queue that finds its own size.
 *
 * A new key waits in a first-in first-out queue, on probation, and is evicted at its head unless it
 * was used again meanwhile; so a scan passes through without touching the rest. The others go round
 * the main queue, and each use earns a key one more lap. A name that returns soon after its
 * eviction goes straight to the main queue. If it returns very soon, the queue that evicted it was
 * just too short, and grows at the other's expense.
 *
 * On probation the rank is negative: an order of arrival, and a count of uses in the low bits. In
 * the main queue it is how far the queue will have turned when the key's time is up.
 */
#include "common/util.h"
#include "store/containers/heap.h"
#include "store/eviction/eviction.h"
#include "store/eviction/history.h"
#include "store/eviction/pool.h"
#include "store/eviction/ranks.h"

#define PROBATION_START (INT64_MIN / 2)
#define USES_MASK       INT64_C(3)

#define LAP       (INT64_C(1) << 32)
#define MOST_LAPS 5

/* Probation's share of the keys. */
#define FIRST_SHARE 0.1
#define LEAST_SHARE 0.02
#define MOST_SHARE  0.9

/* A share above this says that recency is what counts. */
#define LENIENT_SHARE 0.25

/* Ages in the history, in evictions as a multiple of the cache. */
#define SOON      1.1
#define VERY_SOON 0.1

/* One eviction must not stall behind a whole cache of promotions. */
#define MOST_PROMOTIONS 2048

static double probation_share(const struct policy_state *state)
{
    return FIRST_SHARE + state->share_shift;
}

/*
 * How many uses take a key off probation. One is enough when recency counts, or until the main
 * queue has had to evict.
 */
static int64_t uses_for_promotion(const struct policy_state *state)
{
    return probation_share(state) > LENIENT_SHARE || state->turnover == 0 ? 1 : 2;
}

static int64_t end_of_main(struct policy_state *state)
{
    return state->main_end = MAX(state->main_end + 1, state->turnover + LAP);
}

/* Whether the key's name was evicted lately, and what that says about the queues' sizes. */
static bool has_returned(struct budget *budget, const struct node *key)
{
    struct policy_state *state = &budget->policy_state;
    enum queue queue;
    double age;

    if (key->staged || !history_take(&budget->history, node_name(key, 0)->hh.hashv, &queue, &age))
        return false;
    if (age < VERY_SOON) {
        const double step = (queue == QUEUE_MAIN ? -1 : 1) / (double)(pool_candidates(budget) + 1);
        const double share = probation_share(state) + step;
        state->share_shift = MIN(MAX(share, LEAST_SHARE), MOST_SHARE) - FIRST_SHARE;
    }
    return age < SOON;
}

int64_t adaptive_rank(struct store *store, struct budget *budget, const struct node *key,
                      enum key_event event)
{
    struct policy_state *state = &budget->policy_state;

    switch (event) {
    case KEY_CREATED:
        return has_returned(budget, key) ? end_of_main(state)
                                         : PROBATION_START + ++state->ticks * (USES_MASK + 1);
    case KEY_MOVED:
        return has_returned(budget, key) && key->rank < 0 ? end_of_main(state) : key->rank;
    case KEY_ADOPTED:
        return INT64_MIN + policy_guess_last_use(store, key) / MICROSECOND * (USES_MASK + 1);
    case KEY_OPENED:
        if (key->rank < 0)
            return key->rank + ((key->rank & USES_MASK) < USES_MASK);
        /* A key that was open or pinned while the queue turned has not lost its laps for that. */
        return MAX(key->rank, state->turnover) +
               (key->rank <= state->turnover + MOST_LAPS * LAP ? LAP : 0);
    default:
        return key->rank;
    }
}

struct node *adaptive_pick(struct store *store, struct budget *budget)
{
    struct policy_state *state = &budget->policy_state;
    const struct heap *probation = &budget->pools[POOL_PROBATION].by_rank;
    const size_t keys = pool_candidates(budget);
    const double share = probation_share(state);

    for (int promotions = 0; (double)probation->count >= share * (double)keys; promotions++) {
        struct node *key = heap_node(probation, 0);

        if ((key->rank & USES_MASK) < uses_for_promotion(state) || promotions == MOST_PROMOTIONS) {
            history_add(&budget->history, node_name(key, 0)->hh.hashv, QUEUE_PROBATION, keys);
            return key;
        }
        pool_rerank(store, key, end_of_main(state));
    }

    struct node *key = heap_node(&budget->pools[POOL_KEYS].by_rank, 0);
    /* A rank that another policy gave must not turn the queue. */
    if (key->rank <= state->turnover + (MOST_LAPS + 2) * LAP)
        state->turnover = MAX(state->turnover, key->rank);
    history_add(&budget->history, node_name(key, 0)->hh.hashv, QUEUE_MAIN, keys);
    return key;
}
