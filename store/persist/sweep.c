/* Finding what should be saved although nobody has changed it. */
#include "store/persist/internal.h"

/* Slots in one step, which holds up requests for a fraction of a millisecond. */
#define SWEEP_STEP 16384

/* A fill that this many sweeps have seen gives up the value that it replaced. */
#define MOST_SWEEPS 6

/* About how much less a key takes in the file than in memory. */
#define MEMORY_OVERHEAD 190

#define REPACKING_SLACK (8 << 20)

/* SQLite leaves a page as it is until two thirds of it are free. */
static bool is_worth_repacking(const struct persist *persist, const struct store *store)
{
    const struct counters *counters = &store->counters;
    const uint64_t row_bytes = counters->used_bytes - counters->keys * MEMORY_OVERHEAD;

    return persist->file_bytes > 2 * row_bytes + REPACKING_SLACK &&
           persist->spare_bytes > 2 * persist->file_bytes && !store->ledger->queued &&
           store->freed_bytes - persist->freed_at_repacking > persist->file_bytes / 4;
}

void persist_begin_sweep(struct persist *persist, struct store *store, uint64_t uses)
{
    persist->starts_afresh = is_worth_repacking(persist, store);
    if (persist->starts_afresh)
        persist->freed_at_repacking = store->freed_bytes;
    persist->sweep_slot = persist->sweep_resumes;
    persist->sweep_count = store->ledger->count;
    persist->sweep_left =
        persist->starts_afresh || store->ledger->to_sweep ? store->ledger->count : 0;
    persist->sweep_uses = uses;
}

static void sweep_slot(struct persist *persist, struct store *store, uint32_t slot)
{
    struct account *account = &store->ledger->accounts[slot];
    struct node *node = ids_tenant(&store->ids, slot);

    if (persist->starts_afresh && account->has_row) {
        account->round = (uint8_t)store->ledger->round;
        ledger_distrust(store, slot, FIRST_ROUND);
    }
    if (account->is_used && persist->sweep_uses > 0) {
        ledger_enqueue(store, slot);
        if (--persist->sweep_uses == 0)
            persist->sweep_resumes = slot;
    }
    if (!account->is_watched || !node)
        return;
    lifetime_lapse(store, node);
    if (!ledger_withholds(store->ledger, node))
        ledger_enqueue(store, slot);
    else if (++account->sweeps >= MOST_SWEEPS)
        ledger_distrust(store, slot, FIRST_ROUND); /* Its rows go, until the fill ends. */
}

bool persist_sweep_next(struct persist *persist, struct store *store)
{
    for (int step = 0; step < SWEEP_STEP && persist->sweep_left > 0; step++) {
        const uint32_t slot = persist->sweep_slot =
            (persist->sweep_slot + 1) % persist->sweep_count;
        const struct account *account = &store->ledger->accounts[slot];

        if (account->is_used || account->is_watched || persist->starts_afresh)
            sweep_slot(persist, store, slot);
        persist->sweep_left--;
    }
    return persist->sweep_left > 0;
}
