#include <errno.h>

#include "store/array.h"
#include "store/persist/internal.h"

static_assert(sizeof(struct account) == 8, "every node is charged for one");

struct ledger *ledger_new(void)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger)
        *ledger = (struct ledger){
            .round = FIRST_ROUND + 1,
            .queued_since_ns = NEVER,
            .gathered_since_ns = NEVER,
            .deferred_since_ns = NEVER,
        };
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < OLD_VALUES; i++)
        batch_free(&ledger->old_values[i].rows);
    array_free(ledger->accounts, ledger->capacity * sizeof *ledger->accounts);
    free(ledger);
}

int ledger_fit(struct ledger *ledger, uint32_t slot)
{
    if (slot >= ledger->capacity) {
        const uint32_t capacity = 2 * slot;
        struct account *accounts = array_resize(
            ledger->accounts, ledger->capacity * sizeof *accounts, capacity * sizeof *accounts);
        if (!accounts)
            return -ENOMEM;
        ledger->accounts = accounts;
        ledger->capacity = capacity;
    }
    while (ledger->count <= slot)
        ledger->accounts[ledger->count++] = (struct account){0};
    return 0;
}

void ledger_enqueue(struct store *store, uint32_t slot)
{
    struct ledger *ledger = store->ledger;
    struct account *account = &ledger->accounts[slot];

    if (account->is_queued)
        return;
    account->is_queued = true;
    account->is_deferred = false;
    account->next = 0;
    *(ledger->last ? &ledger->accounts[ledger->last].next : &ledger->first) = slot;
    ledger->last = slot;
    ledger->queued++;
    ledger->queued_since_ns = MIN(ledger->queued_since_ns, store->now.boot_ns);
}

void ledger_dequeue(struct ledger *ledger)
{
    struct account *account = &ledger->accounts[ledger->first];

    account->is_queued = false;
    ledger->first = account->next;
    if (--ledger->queued == 0)
        ledger->last = 0;
}

void ledger_mark(struct ledger *ledger, uint32_t slot, bool is_used, bool is_watched)
{
    struct account *account = &ledger->accounts[slot];

    ledger->to_sweep += (uint32_t)(is_used - account->is_used + is_watched - account->is_watched);
    account->is_used = is_used;
    account->is_watched = is_watched;
}

bool ledger_withholds(const struct ledger *ledger, const struct node *node)
{
    return node->cut_off ||
           ((node->fills || node->unclaimed) && !ledger->accounts[ids_slot(node->id)].is_vouched);
}

static struct old_value *find_old_value(struct ledger *ledger, uint32_t slot)
{
    for (size_t i = 0; i < OLD_VALUES; i++) {
        if (ledger->old_values[i].slot == slot)
            return &ledger->old_values[i];
    }
    return NULL;
}

struct old_value *ledger_old_value(struct ledger *ledger, uint32_t slot)
{
    return ledger->accounts[slot].has_old_value ? find_old_value(ledger, slot) : NULL;
}

void ledger_drop_old_value(struct ledger *ledger, uint32_t slot)
{
    struct old_value *old = ledger_old_value(ledger, slot);

    if (old) {
        old->slot = 0;
        batch_clear(&old->rows);
    }
    ledger->accounts[slot].has_old_value = false;
}

static bool is_small(const struct node *node)
{
    return !node->value.has_table && (!node->has_extras || node->extras->cost < VALUE_WINDOW / 8);
}

/* If it cannot, the account is left outdated, and the key will be dropped from the database. */
static void keep_old_value(struct store *store, const struct node *node, struct account *account)
{
    struct old_value *old = find_old_value(store->ledger, 0); /* one that is free */

    if (!old || !has_place_in_file(node) || (account->is_outdated && !is_small(node))) {
        account->is_outdated = true;
        return;
    }
    if (account->is_outdated)
        describe_node(store, node, true, true, &old->rows);
    if (old->rows.has_failed) {
        batch_clear(&old->rows);
        return;
    }
    old->slot = ids_slot(node->id);
    old->cost = node_cost(node);
    account->has_old_value = true;
}

/* A small value is written whole, and so are a node's links and attributes. */
static void note_parts(struct ledger *ledger, const struct node *node, enum change change)
{
    struct account *account = &ledger->accounts[ids_slot(node->id)];

    if ((change == CHANGE_VALUE || change == CHANGE_BIRTH) && !account->has_new_value) {
        account->has_new_value = true;
        ledger->owed_bytes +=
            change == CHANGE_VALUE ? MIN(value_size(&node->value), VALUE_WINDOW) : 0;
    }
    if ((change == CHANGE_NAMES || change == CHANGE_ATTRIBUTES) && !account->has_new_lists) {
        account->has_new_lists = true;
        ledger->owed_bytes += node->has_extras ? node->extras->cost : 0;
    }
}

/*
 * A round ends when the queue is empty, so whoever lengthens that meanwhile must owe for it, and be
 * paced. Readers are never paced, so their renewals wait for the next round. Nor are expiry and
 * eviction, so a node pays for its removal at its birth.
 */
static void queue_change(struct store *store, const struct node *node, enum change change)
{
    struct ledger *ledger = store->ledger;
    struct account *account = &ledger->accounts[ids_slot(node->id)];

    if (change == CHANGE_BIRTH)
        ledger->owed_bytes += NODE_OWED_BYTES;
    if (account->is_queued)
        return;
    if (ledger->is_gathering && change == CHANGE_RENEWAL) {
        account->is_deferred = true;
        ledger->deferred_since_ns = MIN(ledger->deferred_since_ns, store->now.boot_ns);
        return;
    }
    if (!node->died)
        ledger->owed_bytes += NODE_OWED_BYTES;
    ledger_enqueue(store, ids_slot(node->id));
}

void ledger_note(struct store *store, const struct node *node, enum change change)
{
    struct ledger *ledger = store->ledger;
    const uint32_t slot = ids_slot(node->id);
    struct account *account = &ledger->accounts[slot];

    if (ledger->is_muted)
        return;
    if (change == CHANGE_USE) {
        ledger_mark(ledger, slot, true, account->is_watched);
        return;
    }
    /* What is done to a node during its fill is withheld with the value, but its names are not. */
    if (change == CHANGE_NAMES || change == CHANGE_VOUCHED || !ledger_withholds(ledger, node)) {
        ledger_drop_old_value(ledger, slot);
        account->sweeps = 0;
        if (change == CHANGE_REFILL)
            keep_old_value(store, node, account);
        else
            account->is_outdated = true;
    }
    if (change == CHANGE_BIRTH || change == CHANGE_REFILL || change == CHANGE_VOUCHED)
        account->is_vouched = change == CHANGE_VOUCHED;
    note_parts(ledger, node, change);
    queue_change(store, node, change);
}

void ledger_owe_write(struct ledger *ledger, const struct value *value, uint64_t offset,
                      uint64_t length)
{
    /* One byte has its whole chunk written again. */
    ledger->owed_bytes += MAX(length, value_is_saved_at(value, offset) ? VALUE_WINDOW : 0);
}

void ledger_distrust(struct store *store, uint32_t slot, uint32_t first_round)
{
    struct account *account = &store->ledger->accounts[slot];
    struct node *node = ids_tenant(&store->ids, slot);

    store->ledger->rows += !account->has_row;
    account->has_row = account->has_lists = account->has_chunks = true;
    account->is_outdated = account->has_new_value = account->has_new_lists = true;
    if (node && node_has_value(node))
        value_unsave(&node->value, first_round);
    ledger_enqueue(store, slot);
}

void ledger_next_round(struct ledger *ledger)
{
    /* Low bits of 0 are for the accounts that no round has written for. */
    if (ledger->round < UINT32_MAX) /* From then on, a failure only costs more. */
        ledger->round += (uint8_t)ledger->round == UINT8_MAX ? 2 : 1;
}
