/* Turning the ledger's queue into batches. */
#include "store/persist/internal.h"

/* Gathering this many nodes, or rows of large values, holds up requests for under a millisecond. */
#define STEP_NODES 1024
#define STEP_ROWS  2048

static bool is_step_over(const struct batch *batch)
{
    return batch_is_full(batch) || batch->step_rows >= STEP_ROWS;
}

static void drop_chunks(struct batch *batch, uint32_t slot, int64_t after, int64_t last)
{
    batch_add(batch, DROP_CHUNKS, &(struct row){.numbers = {slot, after, last}});
}

static void drop_lists(struct batch *batch, uint32_t slot, const struct account *account)
{
    const struct row row = {.numbers = {slot}};

    if (account->has_lists) {
        batch_add(batch, DROP_LINKS, &row);
        batch_add(batch, DROP_ATTRIBUTES, &row);
    }
}

static void set_row(struct ledger *ledger, struct account *account, bool has_row)
{
    ledger->rows += (uint32_t)(has_row - account->has_row);
    account->has_row = has_row;
    account->is_outdated = false;
}

/* Drops all that the slot has, and saves its old value's rows if they are waiting. */
static void drop_or_keep_old(struct ledger *ledger, uint32_t slot, struct batch *batch)
{
    struct account *account = &ledger->accounts[slot];
    struct old_value *old = ledger_old_value(ledger, slot);
    const bool keeps_old = old && old->rows.length > 0;

    drop_lists(batch, slot, account);
    if (account->has_chunks)
        drop_chunks(batch, slot, -1, INT64_MAX);
    if (keeps_old) {
        batch_add_all(batch, &old->rows);
        batch_clear(&old->rows);
    } else {
        if (account->has_row)
            batch_add(batch, DROP_NODE, &(struct row){.numbers = {slot}});
        ledger_drop_old_value(ledger, slot);
    }
    account->round = (uint8_t)ledger->round;
    account->has_lists = account->has_chunks = keeps_old;
    account->has_new_value = account->has_new_lists = true;
    set_row(ledger, account, keeps_old);
}

/* Returns false if the step ended first. */
static bool save_chunks(struct node *node, uint32_t round, struct account *account,
                        struct batch *batch)
{
    for (struct chunk chunk; !is_step_over(batch);) {
        if (!value_take_unsaved(&node->value, round, &chunk))
            return true;
        if (account->has_chunks)
            drop_chunks(batch, ids_slot(node->id), (int64_t)(chunk.gap_start - 1),
                        (int64_t)(chunk.offset | (VALUE_WINDOW - 1)));
        describe_chunk(node, &chunk, batch);
    }
    account->has_chunks = account->is_outdated = true;
    return false;
}

static bool save_node(struct store *store, struct node *node, struct batch *batch)
{
    const uint32_t slot = ids_slot(node->id);
    struct account *account = &store->ledger->accounts[slot];
    const bool has_table = node_has_value(node) && node->value.has_table;

    account->round = (uint8_t)store->ledger->round;
    if (has_table && !save_chunks(node, store->ledger->round, account, batch))
        return false;
    if (account->has_chunks && (account->has_new_value || !has_chunks(node)))
        drop_chunks(batch, slot, has_table ? (int64_t)(value_chunks_end(&node->value) - 1) : -1,
                    INT64_MAX);
    if (account->has_new_lists)
        drop_lists(batch, slot, account);
    describe_node(store, node, account->has_new_value, account->has_new_lists, batch);

    account->has_lists = has_lists(node);
    account->has_chunks = has_chunks(node);
    account->has_new_value = account->has_new_lists = false;
    set_row(store->ledger, account, true);
    return true;
}

/* Returns false if some of it is left for the next step. */
static bool gather_slot(struct store *store, uint32_t slot, struct batch *batch)
{
    struct ledger *ledger = store->ledger;
    struct account *account = &ledger->accounts[slot];
    struct node *node = ids_tenant(&store->ids, slot);
    const bool has_place = node && has_place_in_file(node);
    const bool is_withheld = has_place && ledger_withholds(ledger, node);

    if (has_place && !is_withheld) {
        if (!save_node(store, node, batch))
            return false;
    } else if (!is_withheld || account->is_outdated) {
        drop_or_keep_old(ledger, slot, batch);
    }
    /* A fill that no handle has claimed ends unnoticed, and an open key's deadline moves on. */
    const bool is_sliding =
        has_place && node->opens && (node->paused || lifetime_idle(node) != NEVER);
    const bool is_watched = is_withheld ? account->has_row || node->unclaimed : is_sliding;
    ledger_mark(ledger, slot, false, is_watched);
    return true;
}

/* Their room may have been given to other keys, and what is committed must fit in the size. */
static void fit_old_values(struct store *store, struct batch *batch)
{
    struct ledger *ledger = store->ledger;
    uint64_t bytes = store_report(store).used_bytes;

    for (const struct old_value *old = ledger->old_values; old < ledger->old_values + OLD_VALUES;
         old++) {
        const uint32_t slot = old->slot;
        const uint64_t new_cost = slot ? node_cost(ids_tenant(&store->ids, slot)) : 0;

        if (slot && bytes - new_cost + old->cost > store->settings.size_bytes) {
            ledger_drop_old_value(ledger, slot);
            drop_or_keep_old(ledger, slot, batch);
        }
        bytes += (old->slot ? old->cost : 0) - new_cost;
    }
}

static void finish_gathering(struct persist *persist, struct store *store)
{
    struct ledger *ledger = store->ledger;

    ledger->gathered_since_ns = ledger->queued_since_ns;
    ledger->queued_since_ns = NEVER;
    if (persist->round_bytes + persist->batch.length == 0)
        return;
    fit_old_values(store, &persist->batch);
    describe_mount(store, &persist->mount);
    batch_add(&persist->batch, PUT_MOUNT, &persist->mount);
}

int persist_gather(struct persist *persist, struct store *store, size_t enough_bytes)
{
    struct ledger *ledger = store->ledger;
    struct batch *batch = &persist->batch;
    const size_t old_length = batch->length;

    batch->enough_bytes = enough_bytes;
    batch->step_rows = 0;
    for (int nodes = 0; ledger->first && nodes < STEP_NODES && !is_step_over(batch) &&
                        gather_slot(store, ledger->first, batch);
         nodes++) {
        ledger_dequeue(ledger);
        persist->round_nodes++;
    }
    ledger->is_gathering = ledger->first != 0;
    if (!ledger->is_gathering)
        finish_gathering(persist, store);
    persist->round_bytes += batch->length - old_length;
    return batch->has_failed ? -ENOMEM : ledger->is_gathering;
}

bool persist_has_full_batch(const struct persist *persist)
{
    return batch_is_full(&persist->batch);
}

void persist_settle(struct persist *persist, struct store *store, int error)
{
    struct ledger *ledger = store->ledger;

    if (error)
        ledger->queued_since_ns = MIN(ledger->queued_since_ns, ledger->gathered_since_ns);
    if (!error && persist->round_bytes > 0)
        ledger_next_round(ledger);
    ledger->gathered_since_ns = NEVER;
    ledger->is_gathering = false;
    persist->round_error = error;
    persist->round_bytes = persist->round_nodes = 0;
    persist->starts_afresh = false;
    batch_clear(&persist->batch);
    if (persist->batch.capacity > 2 * persist->batch.enough_bytes) /* after many attributes */
        batch_free(&persist->batch);
    sweep_begin_requeuing(persist, ledger);
}

uint64_t persist_round_bytes(const struct persist *persist)
{
    return persist->round_bytes;
}

uint64_t persist_paid_bytes(const struct persist *persist)
{
    return persist->round_bytes + persist->round_nodes * NODE_OWED_BYTES;
}

void persist_mark_synced(struct store *store, const struct node *node)
{
    if (ledger_withholds(store->ledger, node))
        note_change(store, node, CHANGE_VOUCHED);
}

void persist_prepare_last_round(struct store *store, bool were_files_closed)
{
    for (uint32_t slot = 1; slot <= store->ids.count; slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (!node)
            continue;
        node->references = 0;
        if (were_files_closed)
            persist_mark_synced(store, node);
    }
    while (store_expire_next(store))
        continue;
    ledger_enqueue(store, STORE_ROOT_ID); /* for the mount's row */
}

struct backlog persist_backlog(const struct store *store)
{
    const struct ledger *ledger = store->ledger;

    return (struct backlog){
        .nodes = ledger->queued,
        .since_ns = MIN(ledger->queued_since_ns, ledger->gathered_since_ns),
        .owed_bytes = ledger->owed_bytes,
    };
}
