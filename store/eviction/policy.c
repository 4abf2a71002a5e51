/* The table of policies, and those too small for a file of their own. */
#include "store/eviction/policy.h"

#include "common/text/parse.h"
#include "common/util.h"
#include "store/eviction/pool.h"
#include "store/eviction/ranks.h"
#include "store/expiry/expiry.h"
#include "store/state.h"

static int64_t by_deadline(struct store *store, struct budget *budget, const struct node *key,
                           enum key_event event)
{
    (void)store, (void)budget;
    return event == KEY_POOLED ? MAX(lifetime_due(key), 0) : 0;
}

static int64_t unranked(struct store *store, struct budget *budget, const struct node *key,
                        enum key_event event)
{
    (void)store, (void)budget, (void)key, (void)event;
    return 0;
}

static struct node *lowest(struct store *store, struct budget *budget)
{
    (void)store;
    return pool_candidate(budget, 0);
}

static struct node *any(struct store *store, struct budget *budget)
{
    return pool_candidate(budget, random_below(store, pool_candidates(budget)));
}

const struct policy policies[] = {
    {"allkeys-lru", "lru", ALL_KEYS, by_last_use, lowest},
    {"allkeys-lfu", "lfu", ALL_KEYS, by_frequency, least_frequent},
    {"allkeys-lrm", "lrm", ALL_KEYS, by_last_change, lowest},
    {"allkeys-random", "random", ALL_KEYS, unranked, any},
    {"allkeys-adaptive", "adaptive", ALL_KEYS, adaptive_rank, adaptive_pick},
    {"allkeys-cost", "cost", ALL_KEYS, by_worth, least_worth},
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
