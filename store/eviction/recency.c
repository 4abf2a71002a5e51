/* The lru and lrm policies: a key's rank is when it was last used, or modified. */
#include "common/util.h"
#include "store/eviction/ranks.h"
#include "store/state.h"

/* Returns the time, raised if need be so that no two keys get the same rank. */
static int64_t stamp(const struct store *store, struct budget *budget)
{
    struct policy_state *state = &budget->policy_state;
    return state->ticks = MAX(state->ticks + 1, store->now.wall_ns);
}

static int64_t not_in_future(const struct store *store, int64_t time_ns)
{
    return MIN(MAX(time_ns, 0), store->now.wall_ns);
}

int64_t policy_guess_last_use(const struct store *store, const struct node *key)
{
    return not_in_future(store, MAX(key->atime_ns, key->mtime_ns));
}

int64_t by_last_use(struct store *store, struct budget *budget, const struct node *key,
                    enum key_event event)
{
    if (event == KEY_ADOPTED)
        return policy_guess_last_use(store, key);
    return event == KEY_CREATED || event == KEY_OPENED || event == KEY_MODIFIED
               ? stamp(store, budget)
               : key->rank;
}

int64_t by_last_change(struct store *store, struct budget *budget, const struct node *key,
                       enum key_event event)
{
    if (event == KEY_ADOPTED)
        return not_in_future(store, key->mtime_ns);
    return event == KEY_CREATED || event == KEY_MODIFIED ? stamp(store, budget) : key->rank;
}
