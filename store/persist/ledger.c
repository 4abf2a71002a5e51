#include <errno.h>

#include "store/array.h"
#include "store/persist/internal.h"

static_assert(sizeof(struct account) == 8, "every node is charged for one");

struct ledger *ledger_new(void)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger)
        *ledger = (struct ledger){.round = 1, .queued_since_ns = NEVER, .gathered_since_ns = NEVER};
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < STAND_INS; i++)
        batch_free(&ledger->stand_ins[i].rows);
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

void ledger_mark(struct ledger *ledger, uint32_t slot, bool is_used, bool keeps_old_value)
{
    struct account *account = &ledger->accounts[slot];

    ledger->to_sweep +=
        (uint32_t)(is_used - account->is_used + keeps_old_value - account->keeps_old_value);
    account->is_used = is_used;
    account->keeps_old_value = keeps_old_value;
}

bool ledger_withholds(const struct ledger *ledger, const struct node *node)
{
    return node->cut_off ||
           ((node->fills || node->unclaimed) && !ledger->accounts[ids_slot(node->id)].is_vouched);
}

struct stand_in *ledger_stand_in(struct ledger *ledger, uint32_t slot)
{
    if (slot && !ledger->accounts[slot].has_stand_in)
        return NULL;
    for (size_t i = 0; i < STAND_INS; i++) {
        if (ledger->stand_ins[i].slot == slot)
            return &ledger->stand_ins[i];
    }
    return NULL;
}

void ledger_drop_stand_in(struct ledger *ledger, uint32_t slot)
{
    struct stand_in *stand_in = ledger_stand_in(ledger, slot);

    if (stand_in)
        stand_in->slot = 0;
    ledger->accounts[slot].has_stand_in = false;
}

/* Without one, a key that is rewritten all the time would mostly be missing after a crash. */
static void keep_stand_in(struct store *store, const struct node *node)
{
    struct ledger *ledger = store->ledger;
    struct stand_in *stand_in = ledger_stand_in(ledger, 0);

    if (!stand_in || node->value.has_table || !has_place_in_file(node) ||
        (node->has_extras && node->extras->cost > VALUE_WINDOW / 8))
        return;
    batch_clear(&stand_in->rows);
    describe_node(store, node, true, &stand_in->rows);
    if (stand_in->rows.has_failed)
        return;
    stand_in->slot = ids_slot(node->id);
    ledger->accounts[stand_in->slot].has_stand_in = true;
}

void ledger_note(struct store *store, const struct node *node, enum change change)
{
    struct ledger *ledger = store->ledger;
    const uint32_t slot = ids_slot(node->id);
    struct account *account = &ledger->accounts[slot];
    const bool is_withheld = ledger_withholds(ledger, node);

    if (ledger->is_muted)
        return;
    if (change == CHANGE_USE) {
        ledger_mark(ledger, slot, true, account->keeps_old_value);
        return;
    }
    /* What is done to a node during its fill is withheld with the value, but its names are not. */
    if (change == CHANGE_NAMES || change == CHANGE_VOUCHED || !is_withheld) {
        ledger_drop_stand_in(ledger, slot);
        account->sweeps = 0;
        account->is_outdated |= change != CHANGE_REFILL;
        if (change == CHANGE_REFILL && account->is_outdated)
            keep_stand_in(store, node);
    }
    if (change == CHANGE_BIRTH || change == CHANGE_REFILL || change == CHANGE_VOUCHED)
        account->is_vouched = change == CHANGE_VOUCHED;
    account->has_new_value |= change == CHANGE_VALUE || change == CHANGE_BIRTH;

    if (!account->is_queued && node->has_extras)
        ledger->owed_bytes += node->extras->cost;
    ledger_enqueue(store, slot);
}

void ledger_owe_write(struct ledger *ledger, const struct value *value, uint64_t offset,
                      uint64_t length)
{
    /* One byte has its whole chunk written again. */
    const uint64_t chunk_bytes = !value->has_table                  ? value_size(value)
                                 : value_is_saved_at(value, offset) ? VALUE_WINDOW
                                                                    : 0;
    ledger->owed_bytes += MAX(length, chunk_bytes);
}

void ledger_distrust(struct store *store, uint32_t slot)
{
    struct account *account = &store->ledger->accounts[slot];
    struct node *node = ids_tenant(&store->ids, slot);

    store->ledger->rows += !account->has_row;
    account->has_row = account->has_lists = account->has_chunks = true;
    account->is_outdated = account->has_new_value = true;
    if (node && node_has_value(node))
        value_set_saved(&node->value, false);
    ledger_enqueue(store, slot);
}
