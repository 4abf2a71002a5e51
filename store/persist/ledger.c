/*
 * The states of a slot. They are made of three parts, which change independently.
 *
 * 1. Its phase says when it will next be gathered.
 *
 *    Phase     Event                                              Next phase
 *    RESTING   a use                                              RESTING, and `is_used`
 *    RESTING   a renewal while a round is gathering               DEFERRED
 *    RESTING   any other change, a sweep, or its round failing    QUEUED
 *    DEFERRED  any other change, or the end of the round          QUEUED
 *    QUEUED    it has been gathered to the end                    RESTING
 *
 * 2. Its node says what gathering does. A node is incomplete if it is cut off, or is being filled
 *    and is not `is_synced`.
 *
 *    Node                                    Gathering                   Then stored
 *    whole                                   writes it                   what the node needs
 *    incomplete, ROWS_NODE clean             leaves the old rows alone   as before
 *    incomplete, dirty, old value's rows     writes those rows instead   ROWS_ALL
 *    incomplete, dirty, no such rows         drops its rows              nothing
 *    freed, or not in the tree               drops its rows              nothing
 *
 *    A change to a whole node makes ROWS_NODE dirty, and drops any old value. So does a change to
 *    the names of an incomplete one. A refill takes an old value if it can, and otherwise makes
 *    ROWS_NODE dirty. A birth or a refill clears `is_synced`, and CHANGE_SYNCED sets it.
 *    ROWS_CHUNKS and ROWS_LISTS become dirty when the value or the lists change, or are dropped.
 *
 * 3. Its marks say what a sweep does. Gathering clears `is_used`, and sets or clears `is_watched`.
 *
 *    Marks                    A sweep
 *    is_used                  queues it, if the sweep has uses left
 *    is_watched, whole        queues it, because its deadline has moved on
 *    is_watched, incomplete   counts in `sweeps`, and in the end has its old rows dropped
 *
 * Invariants:
 *
 * - A slot is in the queue if and only if it is QUEUED, and `queued` counts those.
 * - No slot is DEFERRED once the sweep that follows a round has finished.
 * - `stored` may name rows that the database lacks, but never omits any that it has.
 * - `rows` counts the slots with ROWS_NODE stored, and `to_sweep` counts the marks.
 * - `has_old_value` is set if and only if one of `old_values` has the slot.
 * - Whatever a round writes for a slot, it has joined first. So a failed round is undone by
 *   queuing the slots that have its number.
 */
#include "store/persist/ledger.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "store/containers/array.h"
#include "store/persist/batch.h"
#include "store/persist/encode.h"
#include "store/persist/persist.h"
#include "store/transfer.h"
#include "store/value/backing.h"
#include "store/value/chunks.h"
#include "store/value/value.h"

static_assert(sizeof(struct slot_state) == LISTENER_BYTES_PER_NODE, "every node pays for one");

static void ledger_free(void *context)
{
    struct ledger *ledger = context;

    for (size_t i = 0; i < OLD_VALUES; i++)
        batch_free(&ledger->old_values[i].rows);
    array_free(ledger->slots, ledger->capacity * sizeof *ledger->slots);
    free(ledger);
}

static int on_reserve(void *context, uint32_t slot)
{
    struct ledger *ledger = context;

    if (slot >= ledger->capacity) {
        const uint32_t capacity = 2 * slot;
        struct slot_state *slots =
            array_resize(ledger->slots, ledger->capacity * sizeof *slots, capacity * sizeof *slots);
        if (!slots)
            return -ENOMEM;
        ledger->slots = slots;
        ledger->capacity = capacity;
    }
    while (ledger->count <= slot)
        ledger->slots[ledger->count++] = (struct slot_state){0};
    return 0;
}

void ledger_enqueue(struct ledger *ledger, uint32_t slot)
{
    struct slot_state *state = &ledger->slots[slot];

    if (state->phase == SLOT_QUEUED)
        return;
    state->phase = SLOT_QUEUED;
    state->next = 0;
    if (ledger->last)
        ledger->slots[ledger->last].next = slot;
    else
        ledger->first = slot;
    ledger->last = slot;
    ledger->queued++;
    ledger->queued_since_ns = MIN(ledger->queued_since_ns, export_now(ledger->store).boot_ns);
}

void ledger_dequeue(struct ledger *ledger)
{
    struct slot_state *state = &ledger->slots[ledger->first];

    state->phase = SLOT_RESTING;
    ledger->first = state->next;
    if (--ledger->queued == 0)
        ledger->last = 0;
}

void ledger_set_dirty(struct ledger *ledger, uint32_t slot, unsigned rows)
{
    ledger->slots[slot].dirty = rows & ROWS_ALL;
}

static void add_dirty(struct ledger *ledger, uint32_t slot, unsigned rows)
{
    ledger_set_dirty(ledger, slot, ledger->slots[slot].dirty | rows);
}

void ledger_set_stored(struct ledger *ledger, uint32_t slot, unsigned rows)
{
    struct slot_state *state = &ledger->slots[slot];

    ledger->rows -= state->stored & ROWS_NODE ? 1 : 0;
    ledger->rows += rows & ROWS_NODE ? 1 : 0;
    state->stored = rows & ROWS_ALL;
}

void ledger_mark(struct ledger *ledger, uint32_t slot, bool is_used, bool is_watched)
{
    struct slot_state *state = &ledger->slots[slot];

    ledger->to_sweep += (uint32_t)(is_used - state->is_used + is_watched - state->is_watched);
    state->is_used = is_used;
    state->is_watched = is_watched;
}

bool ledger_is_incomplete(const struct ledger *ledger, const struct node *node)
{
    return node_is(node, NODE_CUT_OFF) ||
           (export_is_filling(node) && !ledger->slots[export_slot(node)].is_synced);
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
    return ledger->slots[slot].has_old_value ? find_old_value(ledger, slot) : NULL;
}

void ledger_drop_old_value(struct ledger *ledger, uint32_t slot)
{
    struct old_value *old = ledger_old_value(ledger, slot);

    if (old) {
        old->slot = 0;
        batch_clear(&old->rows);
    }
    ledger->slots[slot].has_old_value = false;
}

/* Whether the node's rows are few enough to copy while a request waits. */
static bool is_small(const struct node *node)
{
    const struct value *value = export_value(node);

    return !value_tracks_chunks(value) && !value_backing(value) &&
           export_lists_cost(node) < VALUE_WINDOW / 8;
}

/*
 * Arranges for the database to keep the key as it is now, during the fill that is about to begin.
 * If that cannot be done, the slot is left dirty, and so its rows will be dropped.
 */
static void keep_old_value(struct ledger *ledger, const struct node *node)
{
    const uint32_t slot = export_slot(node);
    const bool is_dirty = ledger->slots[slot].dirty & ROWS_NODE;
    struct old_value *old = find_old_value(ledger, 0); /* one that is free */

    if (!old || !export_is_in_tree(node) || (is_dirty && !is_small(node))) {
        add_dirty(ledger, slot, ROWS_NODE);
        return;
    }
    if (is_dirty)
        encode_node(ledger, node, ROWS_ALL, &old->rows);
    if (old->rows.has_failed) {
        batch_clear(&old->rows);
        return;
    }
    const struct backing *backing = value_backing(export_value(node));
    old->slot = slot;
    old->cost = export_cost(node);
    old->file_id = backing ? backing->file_id : 0;
    ledger->slots[slot].has_old_value = true;
}

/*
 * Marks the value or the lists dirty. A small value is written whole, and so are the lists, so the
 * first change to either owes for all of it.
 */
static void note_parts(struct ledger *ledger, const struct node *node, enum change change)
{
    const uint32_t slot = export_slot(node);
    const unsigned dirty = ledger->slots[slot].dirty;

    if ((change == CHANGE_VALUE || change == CHANGE_BIRTH) && !(dirty & ROWS_CHUNKS)) {
        add_dirty(ledger, slot, ROWS_CHUNKS);
        if (change == CHANGE_VALUE && !value_backing(export_value(node)))
            ledger->owed_bytes += MIN(node_size(node), VALUE_WINDOW);
    }
    if ((change == CHANGE_NAMES || change == CHANGE_ATTRIBUTES) && !(dirty & ROWS_LISTS)) {
        add_dirty(ledger, slot, ROWS_LISTS);
        ledger->owed_bytes += export_lists_cost(node);
    }
}

/*
 * Queues the node, and adds to `owed_bytes`, by which the client slows down writers. A round ends
 * only when the queue is empty, so nothing may lengthen the queue without being slowed. Readers are
 * never slowed, so their renewals are deferred to the next round. Nor are expiry and eviction, so a
 * node owes for its removal at its birth.
 */
static void queue_change(struct ledger *ledger, const struct node *node, enum change change)
{
    const uint32_t slot = export_slot(node);
    struct slot_state *state = &ledger->slots[slot];

    if (change == CHANGE_BIRTH)
        ledger->owed_bytes += NODE_OWED_BYTES;
    if (state->phase == SLOT_QUEUED)
        return;
    if (ledger->is_gathering && change == CHANGE_RENEWAL) {
        state->phase = SLOT_DEFERRED;
        ledger->deferred_since_ns =
            MIN(ledger->deferred_since_ns, export_now(ledger->store).boot_ns);
        return;
    }
    if (!node_is(node, NODE_DIED))
        ledger->owed_bytes += NODE_OWED_BYTES;
    ledger_enqueue(ledger, slot);
}

static void on_changed(void *context, const struct node *node, enum change change)
{
    struct ledger *ledger = context;
    const uint32_t slot = export_slot(node);
    struct slot_state *state = &ledger->slots[slot];

    if (ledger->is_muted)
        return;
    if (change == CHANGE_USE) {
        ledger_mark(ledger, slot, true, state->is_watched);
        return;
    }
    /*
     * A change to an incomplete node waits with its value, and the old rows stay. A change of names
     * cannot wait, since another node may take the old name.
     */
    if (change == CHANGE_NAMES || change == CHANGE_SYNCED || !ledger_is_incomplete(ledger, node)) {
        ledger_drop_old_value(ledger, slot);
        state->sweeps = 0;
        if (change == CHANGE_REFILL)
            keep_old_value(ledger, node);
        else
            add_dirty(ledger, slot, ROWS_NODE);
    }
    if (change == CHANGE_BIRTH || change == CHANGE_REFILL || change == CHANGE_SYNCED)
        state->is_synced = change == CHANGE_SYNCED;
    note_parts(ledger, node, change);
    queue_change(ledger, node, change);
}

static void on_writing(void *context, const struct value *value, uint64_t offset, uint64_t length)
{
    struct ledger *ledger = context;

    /* Changing one byte of a clean chunk means writing the whole chunk again. */
    ledger->owed_bytes += MAX(length, value_is_clean_at(value, offset) ? VALUE_WINDOW : 0);
}

struct ledger *ledger_attach(struct store *store)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return NULL;
    ledger->store = store;
    ledger->round = 1;
    ledger->queued_since_ns = ledger->gathered_since_ns = ledger->deferred_since_ns = NEVER;
    ledger->epoch_ns = export_now(store).wall_ns - export_now(store).boot_ns;
    if (on_reserve(ledger, export_last_slot(store)) != 0) {
        ledger_free(ledger);
        return NULL;
    }
    export_listen(
        store, &(struct change_listener){ledger, on_reserve, on_changed, on_writing, ledger_free});
    /* The root was made before anybody listened. */
    on_changed(ledger, export_node_in(store, STORE_ROOT_ID), CHANGE_BIRTH);
    return ledger;
}

struct ledger *ledger_of(const struct store *store)
{
    return export_listener_context(store);
}

void persist_mark_synced(struct store *store, const struct node *node)
{
    struct ledger *ledger = ledger_of(store);

    if (!node_fixture(node) && ledger_is_incomplete(ledger, node))
        on_changed(ledger, node, CHANGE_SYNCED);
}

bool persist_keeps_old_file(const struct store *store, uint64_t file_id)
{
    const struct ledger *ledger = ledger_of(store);

    for (size_t i = 0; i < OLD_VALUES; i++) {
        if (ledger->old_values[i].slot && ledger->old_values[i].file_id == file_id)
            return true;
    }
    return false;
}

void ledger_join_round(struct ledger *ledger, uint32_t slot)
{
    struct value *value = export_value_in(ledger->store, slot);

    /* The chunks that earlier rounds took are committed, so a rollback need not go past them. */
    if (value && ledger->slots[slot].round != ledger->round)
        value_checkpoint(value);
    ledger->slots[slot].round = ledger->round;
}

void ledger_next_round(struct ledger *ledger)
{
    /* After a wrap an old slot can pass for one of this round, which at worst rewrites it. */
    if (++ledger->round == 0)
        ledger->round = 1;
}

void ledger_undo_round(struct ledger *ledger, uint32_t slot)
{
    struct value *value = export_value_in(ledger->store, slot);

    if (value)
        value_roll_back(value);
    ledger_set_stored(ledger, slot, ROWS_ALL);
    ledger_set_dirty(ledger, slot, ROWS_ALL);
    ledger_enqueue(ledger, slot);
}

void ledger_undo_all(struct ledger *ledger, uint32_t slot)
{
    struct value *value = export_value_in(ledger->store, slot);

    if (value)
        value_mark_all_dirty(value);
    ledger_undo_round(ledger, slot);
}
