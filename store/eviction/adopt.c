/* Telling the policy about keys, and handing them to a new policy a step at a time. */
#include "store/eviction/adopt.h"

#include <assert.h>

#include "store/containers/ids.h"
#include "store/eviction/budget.h"
#include "store/eviction/eviction.h"
#include "store/eviction/history.h"
#include "store/state.h"

/* How long handing a node to a policy takes. */
#define ADOPTION_NS 300

static bool is_ranked(const struct store *store, const struct node *node)
{
    return node_links(node) &&
           (node_is_unit(node) || (node_has_value(node) && !unit_of(store, node)));
}

void policy_notify(struct store *store, struct node *node, enum key_event event)
{
    assert(node->pool == POOL_NONE);
    if (event == KEY_OPENED && node_has_value(node))
        unit_note_use(store, node);
    if (!is_ranked(store, node))
        return;

    struct budget *budget = budget_of(store, node);
    node->rank = budget->policy->rank(store, budget, node, event);

    /* A directory's row has its policy's state, which must not fall far behind its keys' ranks. */
    if (budget->directory_slot)
        note_change(store, ids_tenant(&store->ids, budget->directory_slot),
                    event == KEY_CREATED ? CHANGE_METADATA : CHANGE_USE);
}

void policy_note_transfer(struct store *store, struct node *node, const struct budget *from)
{
    const struct budget *to = budget_of(store, node);

    if (to != from && (to->policy->rank != from->policy->rank || from->reranks ||
                       to->policy_state.turnover != from->policy_state.turnover)) {
        policy_notify(store, node, KEY_ADOPTED);
        note_change(store, node, CHANGE_METADATA);
    }
}

void policy_note_replacement(struct store *store, struct node *node, const struct node *replaced)
{
    node->rank = replaced->rank;
    policy_notify(store, node, KEY_OPENED);
    policy_notify(store, node, KEY_MODIFIED);
}

void policy_restart(struct store *store, struct budget *budget)
{
    history_clear(&budget->history);
    budget->policy_state = (struct policy_state){0};
    store->budgets.unadopted_slots = ids_last_slot(&store->ids);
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

void policy_end_adoption(struct store *store)
{
    for (struct budget *budget = &store->budget; budget; budget = budget_after(store, budget)) {
        if (budget->reranks && budget->directory_slot)
            note_change(store, ids_tenant(&store->ids, budget->directory_slot), CHANGE_METADATA);
        budget->reranks = false;
    }
}

/* One pass over the slots serves all the budgets, since a mount's new policy may be theirs too. */
bool policy_adopt_next(struct store *store)
{
    struct budgets *budgets = &store->budgets;

    if (budgets->unadopted_slots == 0)
        return false;

    struct node *node = ids_tenant(&store->ids, budgets->unadopted_slots--);
    if (node) {
        store_hold(store, node);
        policy_adopt(store, node);
        store_unhold(store, node);
    }
    turn_spend(store, ADOPTION_NS);
    if (budgets->unadopted_slots == 0)
        policy_end_adoption(store);
    return true;
}

void policy_catch_up(struct store *store)
{
    while (!turn_is_over(store) && policy_adopt_next(store))
        continue;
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
