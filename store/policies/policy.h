/*
 * Eviction policies. A policy says which keys it may take, ranks each, and picks a victim; the core
 * keeps them in order of rank and does the removing. Because the rank stays with the key, one that
 * is opened or gains a deadline later rejoins at exactly its place.
 */
#pragma once

#include <stdint.h>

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
    KEY_MOVED,   /* to a name that was free */
    KEY_POOLED,  /* It can be evicted again. */
    KEY_ADOPTED, /* The policy is new, and knows nothing of it. */
};

struct policy {
    const char *name;
    const char *short_name; /* or null */
    enum policy_scope scope;
    /* The key's rank after `event`. Keys with a negative rank are kept apart, on probation. */
    int64_t (*rank)(struct store *store, const struct node *key, enum key_event event);
    /* Called only when there is a candidate, and what it returns is evicted. */
    struct node *(*pick)(struct store *store);
};

/* Ends with a null name. */
extern const struct policy policies[];

/* By either name, in any case. Returns null if there is none. */
const struct policy *policy_find(const char *name);
