/* A round of saving: turning the ledger's queue into batches, and settling the outcome. */
#include <errno.h>

#include "common/util.h"
#include "store/persist/batch.h"
#include "store/persist/encode.h"
#include "store/persist/internal.h"
#include "store/persist/ledger.h"
#include "store/persist/persist.h"
#include "store/transfer.h"
#include "store/value/backing.h"
#include "store/value/chunks.h"
#include "store/value/value.h"

/* Gathering this many nodes, or rows of large values, delays requests for under a millisecond. */
#define STEP_NODES 1024
#define STEP_ROWS  2048

static bool is_step_over(const struct batch *batch)
{
    return batch_is_full(batch) || batch->step_rows >= STEP_ROWS;
}

/* Drops the slot's chunks at offsets above `after`, up to and including `last`. */
static void drop_chunks(struct batch *batch, uint32_t slot, int64_t after, int64_t last)
{
    batch_add(batch, DROP_CHUNKS, &(struct row){.numbers = {slot, after, last}});
}

static void drop_lists(struct batch *batch, uint32_t slot)
{
    const struct row row = {.numbers = {slot}};

    batch_add(batch, DROP_LINKS, &row);
    batch_add(batch, DROP_ATTRIBUTES, &row);
}

/* Drops all the slot's rows. If its old value's rows are waiting, they are written instead. */
static void drop_or_keep_old(struct ledger *ledger, uint32_t slot, struct batch *batch)
{
    const unsigned stored = ledger->slots[slot].stored;
    struct old_value *old = ledger_old_value(ledger, slot);
    const bool keeps_old = old && old->rows.length > 0;

    ledger_join_round(ledger, slot);
    if (stored & ROWS_LISTS)
        drop_lists(batch, slot);
    if (stored & ROWS_CHUNKS)
        drop_chunks(batch, slot, -1, INT64_MAX);
    if (keeps_old) {
        batch_add_all(batch, &old->rows);
        batch_clear(&old->rows);
    } else {
        if (stored & ROWS_NODE)
            batch_add(batch, DROP_NODE, &(struct row){.numbers = {slot}});
        ledger_drop_old_value(ledger, slot);
    }
    ledger_set_stored(ledger, slot, keeps_old ? ROWS_ALL : 0);
    ledger_set_dirty(ledger, slot, ROWS_CHUNKS | ROWS_LISTS);

    /* An incomplete value may yet become whole, and then none of its chunks is in the database. */
    struct value *value = export_value_in(ledger->store, slot);
    if (value)
        value_mark_all_dirty(value);
}

/* Where the chunks of one value go. */
struct chunk_target {
    struct batch *batch;
    uint32_t slot;
    bool has_old_chunks;
};

/* Replaces what the database has in the chunk's window, and in the gap before it. */
static void save_chunk(void *context, const struct chunk *chunk)
{
    const struct chunk_target *target = context;

    if (target->has_old_chunks)
        drop_chunks(target->batch, target->slot, (int64_t)(chunk->gap_start - 1),
                    (int64_t)(chunk->offset | (VALUE_WINDOW - 1)));
    encode_chunk(target->slot, chunk, target->batch);
}

/* Saves the dirty chunks of a value that tracks them. Returns false if the step ended first. */
static bool save_chunks(struct ledger *ledger, uint32_t slot, struct value *value,
                        struct batch *batch)
{
    const struct slot_state *state = &ledger->slots[slot];
    struct chunk_target target = {batch, slot, state->stored & ROWS_CHUNKS};

    while (!is_step_over(batch)) {
        if (!value_take_dirty(value, save_chunk, &target))
            return true;
    }
    ledger_set_stored(ledger, slot, state->stored | ROWS_CHUNKS);
    ledger_set_dirty(ledger, slot, state->dirty | ROWS_NODE);
    return false;
}

/* Writes what is dirty of a whole node. Returns false if the step ended first. */
static bool save_node(struct ledger *ledger, const struct node *node, struct batch *batch)
{
    const uint32_t slot = export_slot(node);
    const struct slot_state *state = &ledger->slots[slot];
    struct value *value = export_value_in(ledger->store, slot);
    const bool tracks_chunks = value && value_tracks_chunks(value);
    const unsigned needed = encode_rows_of(node);

    ledger_join_round(ledger, slot);
    if (tracks_chunks && !save_chunks(ledger, slot, value, batch))
        return false;
    /* Old chunks go: those past the last if chunks are tracked, and otherwise all of them. */
    if (state->stored & ROWS_CHUNKS && (state->dirty & ROWS_CHUNKS || !(needed & ROWS_CHUNKS)))
        drop_chunks(batch, slot, tracks_chunks ? (int64_t)(value_chunks_end(value) - 1) : -1,
                    INT64_MAX);
    if (state->stored & state->dirty & ROWS_LISTS)
        drop_lists(batch, slot);
    encode_node(ledger, node, state->dirty, batch);
    if (value && value_backing(value) && !backing_note_saved(value_backing(value)))
        batch->has_failed = true;

    ledger_set_stored(ledger, slot, needed);
    ledger_set_dirty(ledger, slot, 0);
    return true;
}

/* Returns false if some of it is left for the next step. */
static bool gather_slot(struct ledger *ledger, uint32_t slot, struct batch *batch)
{
    const struct slot_state *state = &ledger->slots[slot];
    const struct node *node = export_node_in(ledger->store, slot);
    bool is_watched = false;

    if (!node || !export_is_in_tree(node)) {
        drop_or_keep_old(ledger, slot, batch);
    } else if (ledger_is_incomplete(ledger, node)) {
        if (state->dirty & ROWS_NODE)
            drop_or_keep_old(ledger, slot, batch);
        /* Sweeps must drop old rows in time, and end an unopened fill, which nobody else may. */
        is_watched = state->stored & ROWS_NODE || export_is_unopened(node);
    } else {
        if (!save_node(ledger, node, batch))
            return false;
        is_watched = export_is_sliding(node);
    }
    ledger_mark(ledger, slot, false, is_watched);
    if (node)
        export_note_unsaved(ledger->store, node, !(state->stored & ROWS_NODE));
    return true;
}

/*
 * Drops the old values that no longer fit. The room that a refill freed may have gone to other
 * keys, and what is committed must fit in the size when it is loaded.
 */
static void fit_old_values(struct ledger *ledger, struct batch *batch)
{
    uint64_t excess_bytes = 0; /* of the old values that are kept, over the new ones */

    for (const struct old_value *old = ledger->old_values; old < ledger->old_values + OLD_VALUES;
         old++) {
        const uint32_t slot = old->slot;
        const struct node *node = export_node_in(ledger->store, slot);

        if (!slot || old->cost <= export_cost(node))
            continue;
        if (export_has_room(ledger->store, node, excess_bytes + old->cost - export_cost(node))) {
            excess_bytes += old->cost - export_cost(node);
        } else {
            ledger_drop_old_value(ledger, slot);
            drop_or_keep_old(ledger, slot, batch);
            export_note_unsaved(ledger->store, node, true);
        }
    }
}

static void finish_gathering(struct persist *persist, struct ledger *ledger)
{
    ledger->gathered_since_ns = ledger->queued_since_ns;
    ledger->queued_since_ns = NEVER;
    if (persist->round_bytes + persist->batch.length == 0)
        return;
    encode_mount(ledger, &persist->mount);
    batch_add(&persist->batch, PUT_MOUNT, &persist->mount);
}

int persist_gather(struct persist *persist, struct store *store, size_t enough_bytes)
{
    struct ledger *ledger = ledger_of(store);
    struct batch *batch = &persist->batch;
    const size_t old_length = batch->length;

    batch->enough_bytes = enough_bytes;
    batch->step_rows = 0;
    for (int nodes = 0; ledger->first && nodes < STEP_NODES && !is_step_over(batch) &&
                        gather_slot(ledger, ledger->first, batch);
         nodes++) {
        ledger_dequeue(ledger);
        persist->round_nodes++;
    }
    /* This may queue a unit that has lost a file, and the round must then go on to save that. */
    if (!ledger->first && persist->round_bytes + batch->length > 0)
        fit_old_values(ledger, batch);
    ledger->is_gathering = ledger->first != 0;
    if (!ledger->is_gathering)
        finish_gathering(persist, ledger);
    persist->round_bytes += batch->length - old_length;
    return batch->has_failed ? -ENOMEM : ledger->is_gathering;
}

bool persist_has_full_batch(const struct persist *persist)
{
    return batch_is_full(&persist->batch);
}

void persist_settle(struct persist *persist, struct store *store, int error)
{
    struct ledger *ledger = ledger_of(store);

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
    /* A node's lists can be large. */
    if (persist->batch.capacity > 2 * persist->batch.enough_bytes)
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

void persist_prepare_last_round(struct store *store, bool were_files_closed)
{
    for (uint32_t slot = 1; slot <= export_last_slot(store); slot++) {
        struct node *node = export_node_in(store, slot);
        if (!node)
            continue;
        export_drop_references(node);
        if (were_files_closed)
            persist_mark_synced(store, node);
    }
    export_finish_units(store);
    while (store_expire_next(store))
        continue;
    ledger_enqueue(ledger_of(store), STORE_ROOT_ID); /* so that the mount's row is written */
}

struct backlog persist_backlog(const struct store *store)
{
    const struct ledger *ledger = ledger_of(store);

    return (struct backlog){
        .nodes = ledger->queued,
        .since_ns = MIN(ledger->queued_since_ns, ledger->gathered_since_ns),
        .owed_bytes = ledger->owed_bytes,
    };
}
