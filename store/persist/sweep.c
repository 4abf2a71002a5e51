/*
 * Sweeps: passes over the ledger's slots between rounds. One kind queues again what a round
 * deferred or failed to save. The other finds what should be saved although nobody has changed it.
 */
#include <errno.h>

#include "common/util.h"
#include "store/persist/internal.h"
#include "store/persist/ledger.h"
#include "store/persist/persist.h"
#include "store/transfer.h"

/*
 * The work in one step, which delays requests for a fraction of a millisecond. Looking at a slot's
 * state counts as 1, and fetching a node from memory as more.
 */
#define STEP_WORK 32768
#define NODE_WORK 32

/* A fill that this many sweeps have seen gives up the value that it replaced. */
#define MOST_SWEEPS 6

/* About how much less a key takes in the file than in memory. */
#define MEMORY_OVERHEAD 190

#define REPACKING_SLACK (8 << 20)

/* Whether the next round should empty the tables, and write all that is live again. */
static bool should_start_afresh(const struct persist *persist, const struct store *store)
{
    const uint64_t row_bytes =
        store_memory_bytes(store) - store_report(store).keys * MEMORY_OVERHEAD;

    if (persist->file_bytes <= 2 * row_bytes)
        return false;
    /*
     * On a full disk, starting afresh needs less room: removing rows one by one logs each page that
     * held any, and emptying a table logs few.
     */
    if (persist->round_error == -ENOSPC || persist->round_error == -EDQUOT)
        return persist->spare_bytes > 2 * row_bytes;
    /*
     * Otherwise it is to shrink a file of thinly used pages, which SQLite does not merge until two
     * thirds of one are free.
     */
    return persist->file_bytes > 2 * row_bytes + REPACKING_SLACK &&
           persist->spare_bytes > 2 * persist->file_bytes && !ledger_of(store)->queued &&
           store_freed_memory(store) - persist->freed_at_repacking > persist->file_bytes / 4;
}

static void look_after_watched(struct persist *persist, struct ledger *ledger, uint32_t slot)
{
    struct slot_state *state = &ledger->slots[slot];
    struct node *node = export_node_in(ledger->store, slot);

    if (!node)
        return;
    persist->sweep.work += NODE_WORK;
    export_lapse_fill(ledger->store, node);
    if (!ledger_is_incomplete(ledger, node)) {
        ledger_enqueue(ledger, slot);
        return;
    }
    if (state->sweeps < MOST_SWEEPS)
        state->sweeps++;
    if (state->sweeps == MOST_SWEEPS) {
        persist->sweep.work += NODE_WORK;
        ledger_undo_all(ledger, slot); /* Its rows go, until the fill ends. */
    }
}

static void look_after(struct persist *persist, struct ledger *ledger, uint32_t slot)
{
    const struct slot_state *state = &ledger->slots[slot];

    if (persist->starts_afresh && state->stored & ROWS_NODE) {
        persist->sweep.work += NODE_WORK;
        ledger_join_round(ledger, slot);
        ledger_undo_all(ledger, slot);
    }
    if (state->is_used && persist->sweep.uses > 0) {
        ledger_enqueue(ledger, slot);
        if (--persist->sweep.uses == 0)
            persist->uses_resume_slot = slot;
    }
    if (state->is_watched)
        look_after_watched(persist, ledger, slot);
}

void persist_begin_sweep(struct persist *persist, struct store *store, uint64_t uses)
{
    const struct ledger *ledger = ledger_of(store);

    persist->starts_afresh = should_start_afresh(persist, store);
    if (persist->starts_afresh)
        persist->freed_at_repacking = store_freed_memory(store);
    persist->sweep = (struct sweep){
        .visit = look_after,
        .slot = persist->uses_resume_slot,
        .count = ledger->count,
        .left = persist->starts_afresh || ledger->to_sweep ? ledger->count : 0,
        .uses = uses,
    };
}

static void requeue(struct persist *persist, struct ledger *ledger, uint32_t slot)
{
    const struct slot_state *state = &ledger->slots[slot];

    if (persist->round_error && state->round == ledger->round) {
        persist->sweep.work += NODE_WORK;
        ledger_undo_round(ledger, slot);
    }
    if (state->phase == SLOT_DEFERRED)
        ledger_enqueue(ledger, slot);
}

void sweep_begin_requeuing(struct persist *persist, struct ledger *ledger)
{
    const bool has_deferred = ledger->deferred_since_ns != NEVER;

    persist->sweep = (struct sweep){
        .visit = requeue,
        .count = ledger->count,
        .left = persist->round_error || has_deferred ? ledger->count : 0,
    };
    ledger->queued_since_ns = MIN(ledger->queued_since_ns, ledger->deferred_since_ns);
    ledger->deferred_since_ns = NEVER;
}

bool persist_sweep_next(struct persist *persist, struct store *store)
{
    struct ledger *ledger = ledger_of(store);
    struct sweep *sweep = &persist->sweep;

    for (sweep->work = 0; sweep->work < STEP_WORK && sweep->left > 0; sweep->work++) {
        sweep->slot = (sweep->slot + 1) % sweep->count;
        sweep->visit(persist, ledger, sweep->slot);
        sweep->left--;
    }
    return sweep->left > 0;
}
