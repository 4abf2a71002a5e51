/* What the table's rows are made of. policy.h says what each kind of function must do. */
#pragma once

#include "store/internal.h"

/* recency.c */

int64_t by_last_use(struct store *store, const struct node *key, enum key_event event);
int64_t by_last_change(struct store *store, const struct node *key, enum key_event event);

/* From the file's times, which users can set, so only for want of anything better. */
int64_t policy_guess_last_use(const struct store *store, const struct node *key);

/* frequency.c */

int64_t by_frequency(struct store *store, const struct node *key, enum key_event event);
struct node *least_frequent(struct store *store);

/* adaptive.c */

int64_t adaptive_rank(struct store *store, const struct node *key, enum key_event event);
struct node *adaptive_pick(struct store *store);
