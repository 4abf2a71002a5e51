/* Telling the policy about keys, and handing them to a new policy a step at a time. */
#include "store/eviction/adopt.h"

#include <assert.h>

#include "store/containers/ids.h"
#include "store/eviction/eviction.h"
#include "store/eviction/history.h"
#include "store/state.h"

void policy_notify(struct store *store, struct node *node, enum key_event event)
{
    struct budget *budget = budget_of(store, node);

    assert(node->pool == POOL_NONE);
    if (node_has_value(node) && node_links(node))
        node->rank = budget->policy->rank(store, budget, node, event);
}

void policy_note_replacement(struct store *store, struct node *node, const struct node *replaced)
{
    node->rank = replaced->rank;
    policy_notify(store, node, KEY_OPENED);
    policy_notify(store, node, KEY_MODIFIED);
}

void policy_restart(const struct store *store, struct budget *budget)
{
    history_clear(&budget->history);
    budget->policy_state = (struct policy_state){0};
    budget->unadopted_slots = ids_last_slot(&store->ids);
    budget->reranks = true;
}

void policy_adopt(struct store *store, struct node *node)
{
    if (!budget_of(store, node)->reranks)
        return;
    policy_notify(store, node, KEY_ADOPTED);
    /* This is more than a use: a copy must not keep an old rank under the new policy's name. */
    note_change(store, node, CHANGE_METADATA);
}

bool policy_adopt_next(struct store *store, struct budget *budget)
{
    if (budget->unadopted_slots == 0)
        return false;

    struct node *node = ids_tenant(&store->ids, budget->unadopted_slots--);
    if (node) {
        store_hold(store, node);
        policy_adopt(store, node);
        store_unhold(store, node);
    }
    budget->reranks &= budget->unadopted_slots > 0;
    return true;
}

const struct policy *policy_export(const struct budget *budget, struct policy_state *state)
{
    *state = budget->policy_state;
    return budget->reranks ? NULL : budget->policy;
}

void policy_import(struct budget *budget, const struct policy *policy,
                   const struct policy_state *state)
{
    budget->reranks = !policy || policy->rank != budget->policy->rank;
    if (!budget->reranks)
        budget->policy_state = *state;
}

void policy_end_import(struct budget *budget)
{
    budget->reranks = false;
}
