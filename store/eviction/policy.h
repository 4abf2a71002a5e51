/*
 * Eviction policies. A policy says which keys it may take, ranks each, and picks a victim; the core
 * keeps them in order of rank and does the removing. Because the rank stays with the key, one that
 * is opened or gains a deadline later rejoins exactly where it belongs.
 */
#pragma once

#include <stdint.h>

struct budget;
struct node;
struct store;

enum policy_scope {
    NO_KEYS,
    KEYS_WITH_DEADLINE,
    ALL_KEYS,
};

/* What can change a key's rank. */
enum key_event {
    KEY_CREATED,
    KEY_OPENED,
    KEY_MODIFIED,
    KEY_MOVED,    /* to a name that was free */
    KEY_REVALUED, /* Its effort has changed. */
    KEY_POOLED,   /* It can be evicted again. */
    KEY_ADOPTED,  /* The policy is new, and knows nothing of it. */
};

/* What a policy knows beside the ranks, and what a restart keeps. All zeros is the start. */
struct policy_state {
    int64_t ticks;      /* rises with each event */
    int64_t turnover;   /* rises as the cache's contents are replaced */
    int64_t main_end;   /* allkeys-adaptive: the last rank given at the end of the main queue */
    double share_shift; /* allkeys-adaptive: how far probation's share has moved from its first */
};

/* Holds any policy's name. */
#define POLICY_NAME_SIZE 32

struct policy {
    const char *name;
    const char *short_name; /* or null */
    enum policy_scope scope;
    /* The key's rank after `event`. Keys with a negative rank are kept apart, on probation. */
    int64_t (*rank)(struct store *store, struct budget *budget, const struct node *key,
                    enum key_event event);
    /* Chooses the key to evict. It is called only when there is a candidate. */
    struct node *(*pick)(struct store *store, struct budget *budget);
};

/* Ends with a null name. */
extern const struct policy policies[];

/* Finds a policy by either of its names, in any case. Returns null if there is none. */
const struct policy *policy_find(const char *name);
