/* Changing a budget's state and limit, for the files of eviction/. budget.c has the states. */
#pragma once

#include "store/eviction/eviction.h"

/* Starts a budget with the store's settings and no limit; and frees all that it has allocated. */
void budget_init(struct budget *budget, struct store *store);
void budget_clear(struct budget *budget);

/* A directory's budget takes the difference from the mount's, and the mount's from the whole. */
void budget_set_limit(struct store *store, struct budget *budget, uint64_t limit_bytes);

/*
 * Returns the budget of a held directory with a group, which if it is new is a guest. The caller
 * has made room. Returns null if memory ran out.
 */
struct budget *budget_attach(struct store *store, struct node *directory);

/* Brings a guest into force, with just the room that it is using. */
void budget_enforce(struct store *store, struct budget *budget);

/* Frees a retired budget that has no members left. That may free its directory too. */
void budget_detach_and_free(struct store *store, struct budget *budget);

void budget_add_counters(struct counters *sum, const struct counters *counters);

/* Takes one step towards a smaller limit, with the results that store_shrink describes. */
int budget_shrink(struct store *store, struct budget *budget, uint64_t size_bytes);

/* Frees the first of the nodes that wait to be forgotten. Returns false if there is none. */
bool evict_orphan(struct store *store, struct budget *budget);

/* Gives back the room of the budgets whose directories have expired, but have not been removed. */
void budgets_retire_dead(struct store *store);

/* Visits the mount's budget, then those in force, then the guests. Returns null after the last. */
struct budget *budget_after(const struct store *store, const struct budget *budget);

/* Whether a call that needs room must wait, because the budget's members or limit are changing. */
bool budget_is_changing(const struct store *store, const struct budget *budget);

/* evict.c */

/* What could be evicted from the budget, if its empty directories are weighed against this size. */
uint64_t evict_available_bytes(const struct budget *budget, uint64_t size_bytes);

/* Evicts the first of that, which must be something. */
void evict_victim(struct store *store, struct budget *budget, uint64_t size_bytes);

/* Does chores for the rest of the turn, while the budget is changing. Returns -EAGAIN or -ENOMEM.
 */
int evict_help_to_change(struct store *store, const struct budget *budget);
