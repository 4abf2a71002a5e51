/* The lru and lrm policies: a key's rank is when it was last used, or modified. */
#include "store/policies/ranks.h"

/* The time, made to rise strictly. */
static int64_t stamp(struct store *store)
{
    struct policy_state *state = &store->policy_state;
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

int64_t by_last_use(struct store *store, const struct node *key, enum key_event event)
{
    if (event == KEY_ADOPTED)
        return policy_guess_last_use(store, key);
    return event == KEY_POOLED || event == KEY_MOVED ? key->rank : stamp(store);
}

int64_t by_last_change(struct store *store, const struct node *key, enum key_event event)
{
    if (event == KEY_ADOPTED)
        return not_in_future(store, key->mtime_ns);
    return event == KEY_CREATED || event == KEY_MODIFIED ? stamp(store) : key->rank;
}
