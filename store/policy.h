/*
 * Eviction policies. A policy says which keys it may take and gives each a rank; the core keeps
 * them in a heap and does the removing. Because the rank stays with the key, one that is opened or
 * gains a deadline later rejoins at exactly its place.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct node;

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
    KEY_POOLED,  /* It can be evicted again. */
    KEY_ADOPTED, /* The policy is new, and knows nothing of it. */
};

/* What the policies remember. All zeros is the start. */
struct policy_state {
    int64_t latest_ns; /* the time of the last event, made to rise strictly */
    int64_t uses;
    int64_t turnover; /* see policy_note_eviction */
};

struct policy {
    const char *name;
    const char *short_name; /* or null */
    enum policy_scope scope;
    /* The key's rank after `event`. Null means no order: the victim is drawn at random. */
    int64_t (*rank)(struct policy_state *state, const struct node *key, enum key_event event,
                    int64_t now_wall_ns);
};

/* Ends with a null name. */
extern const struct policy policies[];

/* By either name, in any case. Returns null if there is none. */
const struct policy *policy_find(const char *name);

/* Records that one of `candidates` keys was evicted. */
void policy_note_eviction(struct policy_state *state, size_t candidates);
