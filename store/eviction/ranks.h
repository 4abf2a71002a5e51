/* The functions that the table of policies is made of. policy.h says what each kind must do. */
#pragma once

#include "store/eviction/eviction.h"

/* recency.c */

int64_t by_last_use(struct store *store, struct budget *budget, const struct node *key,
                    enum key_event event);
int64_t by_last_change(struct store *store, struct budget *budget, const struct node *key,
                       enum key_event event);

/*
 * Guesses from the file's times. Users can set those, so this is only for a key that the policy has
 * never seen.
 */
int64_t policy_guess_last_use(const struct store *store, const struct node *key);

/* frequency.c */

int64_t by_frequency(struct store *store, struct budget *budget, const struct node *key,
                     enum key_event event);
struct node *least_frequent(struct store *store, struct budget *budget);

/* adaptive.c */

int64_t adaptive_rank(struct store *store, struct budget *budget, const struct node *key,
                      enum key_event event);
struct node *adaptive_pick(struct store *store, struct budget *budget);

/* worth.c */

int64_t by_worth(struct store *store, struct budget *budget, const struct node *key,
                 enum key_event event);
struct node *least_worth(struct store *store, struct budget *budget);
