/* Finding what should be saved although nobody has changed it. */
#include "store/persist/internal.h"

/*
 * The work in one step, which holds up requests for a fraction of a millisecond. Looking at an
 * account counts as 1, and fetching a node from memory as more.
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
    const struct counters *counters = &store->counters;
    const uint64_t row_bytes = counters->used_bytes - counters->keys * MEMORY_OVERHEAD;

    if (persist->file_bytes <= 2 * row_bytes)
        return false;
    /* Removing rows one by one logs each page that held any, and emptying a table logs few. */
    if (persist->round_error == -ENOSPC || persist->round_error == -EDQUOT)
        return persist->spare_bytes > 2 * row_bytes;
    /* SQLite leaves a page as it is until two thirds of it are free. */
    return persist->file_bytes > 2 * row_bytes + REPACKING_SLACK &&
           persist->spare_bytes > 2 * persist->file_bytes && !store->ledger->queued &&
           store->freed_bytes - persist->freed_at_repacking > persist->file_bytes / 4;
}

static void distrust(struct persist *persist, struct store *store, uint32_t slot,
                     uint32_t first_round)
{
    persist->sweep.work += NODE_WORK;
    ledger_distrust(store, slot, first_round);
}

static void look_after_watched(struct persist *persist, struct store *store, uint32_t slot)
{
    struct node *node = ids_tenant(&store->ids, slot);

    if (!node)
        return;
    persist->sweep.work += NODE_WORK;
    lifetime_lapse(store, node);
    if (!ledger_withholds(store->ledger, node))
        ledger_enqueue(store, slot);
    else if (++store->ledger->accounts[slot].sweeps >= MOST_SWEEPS)
        distrust(persist, store, slot, FIRST_ROUND); /* Its rows go, until the fill ends. */
}

static void look_after(struct persist *persist, struct store *store, uint32_t slot)
{
    struct account *account = &store->ledger->accounts[slot];

    if (persist->starts_afresh && account->has_row) {
        account->round = (uint8_t)store->ledger->round;
        distrust(persist, store, slot, FIRST_ROUND);
    }
    if (account->is_used && persist->sweep.uses > 0) {
        ledger_enqueue(store, slot);
        if (--persist->sweep.uses == 0)
            persist->uses_resume_slot = slot;
    }
    if (account->is_watched)
        look_after_watched(persist, store, slot);
}

void persist_begin_sweep(struct persist *persist, struct store *store, uint64_t uses)
{
    const struct ledger *ledger = store->ledger;

    persist->starts_afresh = should_start_afresh(persist, store);
    if (persist->starts_afresh)
        persist->freed_at_repacking = store->freed_bytes;
    persist->sweep = (struct sweep){
        .visit = look_after,
        .slot = persist->uses_resume_slot,
        .count = ledger->count,
        .left = persist->starts_afresh || ledger->to_sweep ? ledger->count : 0,
        .uses = uses,
    };
}

static void requeue(struct persist *persist, struct store *store, uint32_t slot)
{
    const struct ledger *ledger = store->ledger;
    const struct account *account = &ledger->accounts[slot];

    if (persist->round_error && account->round == (uint8_t)ledger->round)
        distrust(persist, store, slot, ledger->round);
    if (account->is_deferred)
        ledger_enqueue(store, slot);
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
    struct sweep *sweep = &persist->sweep;

    for (sweep->work = 0; sweep->work < STEP_WORK && sweep->left > 0; sweep->work++) {
        sweep->slot = (sweep->slot + 1) % sweep->count;
        sweep->visit(persist, store, sweep->slot);
        sweep->left--;
    }
    return sweep->left > 0;
}
