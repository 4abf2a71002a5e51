/*
 * What the database does not have yet. What waits to be written is the store's own data, so all
 * that is kept here is an account for each slot of the ids, and a queue of those that have changed.
 * A node's row is keyed by its slot, so a node that has gone needs nothing more.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "store/persist/batch.h"

struct node;
struct store;
struct value;

enum change {
    CHANGE_USE,     /* only its rank and atime */
    CHANGE_RENEWAL, /* a use that also restarts its idle time */
    CHANGE_METADATA,
    CHANGE_VALUE,
    CHANGE_ATTRIBUTES,
    CHANGE_NAMES,
    CHANGE_BIRTH,
    CHANGE_REFILL,  /* It is about to be truncated by an open. */
    CHANGE_VOUCHED, /* Its fill need not end for it to be saved. */
};

/* What a load finds counts as saved in this round, and nothing in an earlier one. */
#define FIRST_ROUND 1

/* What saving a node counts as in `owed_bytes`, beside its data: its row dirties a page. */
#define NODE_OWED_BYTES 4096

struct account {
    uint32_t next;  /* in the queue */
    uint8_t round;  /* the low bits of the last that wrote for it */
    uint8_t sweeps; /* that have found it withheld */

    bool is_queued : 1;
    bool is_deferred : 1; /* It was renewed during a round, and is queued once that has ended. */
    bool is_used : 1;
    bool is_watched : 1; /* It is in use in a way that time alone changes. */
    bool has_new_value : 1;
    bool has_new_lists : 1;
    bool is_vouched : 1;
    bool is_outdated : 1; /* Its rows are not the node as it was before its fill. */
    bool has_old_value : 1;
    bool has_row : 1; /* These three say what the database may have. */
    bool has_lists : 1;
    bool has_chunks : 1;
};

/*
 * What the database keeps of a key during its fill. If it had not been saved yet, a small key's
 * rows wait here; otherwise a key that is rewritten all the time would mostly be missing.
 */
struct old_value {
    uint32_t slot; /* or 0 */
    uint64_t cost;
    struct batch rows; /* empty once the database has them */
};

#define OLD_VALUES 48

struct ledger {
    struct account *accounts; /* by slot */
    uint32_t count;
    uint32_t capacity;
    uint32_t first, last; /* of the queue, or 0 */
    uint32_t queued;
    uint32_t to_sweep; /* how many are used, plus how many are watched */
    uint32_t rows;
    uint32_t round;
    bool is_muted;     /* while a load restores a node */
    bool is_gathering; /* A round is under way that cannot end until the queue is empty. */

    int64_t queued_since_ns;   /* or NEVER */
    int64_t gathered_since_ns; /* the same for what is gathered, but not committed */
    int64_t deferred_since_ns; /* and for what is deferred */
    uint64_t owed_bytes;
    int64_t epoch_ns; /* Stored deadlines are boot times plus this. */
    struct old_value old_values[OLD_VALUES];
};

/* Returns null if memory ran out. */
struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* Opens accounts up to this slot. Returns 0 or -ENOMEM. */
int ledger_fit(struct ledger *ledger, uint32_t slot);

void ledger_note(struct store *store, const struct node *node, enum change change);
void ledger_enqueue(struct store *store, uint32_t slot);
void ledger_dequeue(struct ledger *ledger);

/* After a commit. A round that failed keeps its number. */
void ledger_next_round(struct ledger *ledger);

/* Just before a write. */
void ledger_owe_write(struct ledger *ledger, const struct value *value, uint64_t offset,
                      uint64_t length);

/* Whether its value may be half written, and so must not be saved. */
bool ledger_withholds(const struct ledger *ledger, const struct node *node);

/* Sets the two marks that a sweep looks for. */
void ledger_mark(struct ledger *ledger, uint32_t slot, bool is_used, bool is_watched);

/* Returns null if the slot has none. */
struct old_value *ledger_old_value(struct ledger *ledger, uint32_t slot);
void ledger_drop_old_value(struct ledger *ledger, uint32_t slot);

/* What was written for the slot in the rounds from this one on cannot be relied on. */
void ledger_distrust(struct store *store, uint32_t slot, uint32_t first_round);
