/*
 * The ledger: what the database does not have yet. It listens to the store's changes, and copies
 * no data, since that can be read from the store when it is saved. It keeps only a state for each
 * slot, and a queue of the slots to save. A node's rows are keyed by its slot, so a node that has
 * gone needs nothing more. ledger.c explains the states.
 */
#pragma once

#include "store/persist/batch.h"
#include "store/transfer.h"

/* What saving a node counts as in `owed_bytes`, beside its data: its row dirties a page. */
#define NODE_OWED_BYTES 4096

/* The kinds of rows that a slot can have, as members of a set. */
enum rows {
    ROWS_NODE = 1 << 0,
    ROWS_CHUNKS = 1 << 1,
    ROWS_LISTS = 1 << 2, /* its links and attributes */
    ROWS_ALL = ROWS_NODE | ROWS_CHUNKS | ROWS_LISTS,
};

enum slot_phase {
    SLOT_RESTING,
    SLOT_DEFERRED,
    SLOT_QUEUED,
};

struct slot_state {
    uint32_t next;      /* the next slot in the queue, or 0 */
    uint16_t round;     /* the last that wrote for it, or 0 */
    uint8_t phase : 2;  /* enum slot_phase */
    uint8_t dirty : 3;  /* the rows that are behind the node */
    uint8_t stored : 3; /* the rows that the database may have */
    uint8_t sweeps : 3; /* how many have found it incomplete */
    bool is_synced : 1; /* Its present fill is to be saved as it stands. */
    bool has_old_value : 1;
    bool is_used : 1;    /* It has been read, and its rank and atime are not saved. */
    bool is_watched : 1; /* Time alone can change what should be saved for it. */
};

/*
 * The key as it was before its fill, which is what the database keeps of it meanwhile. If that had
 * not been saved yet, a small key's rows wait here. Without this, a key that is rewritten all the
 * time would mostly be missing from the database.
 */
struct old_value {
    uint32_t slot; /* or 0 */
    uint64_t cost;
    uint64_t file_id;  /* of the file that has its bytes, or 0 */
    struct batch rows; /* empty once the database has them */
};

#define OLD_VALUES 48

struct ledger {
    struct store *store;
    struct slot_state *slots;
    uint32_t count;
    uint32_t capacity;
    uint32_t first, last; /* of the queue, or 0 */
    uint32_t queued;
    uint32_t to_sweep; /* how many are used, plus how many are watched */
    uint32_t rows;     /* how many have ROWS_NODE stored */
    uint16_t round;    /* the one under way, or the next. It wraps, and is never 0. */
    bool is_muted;     /* A load is building a node, whose changes are not news. */
    bool is_gathering; /* A round is under way that cannot end until the queue is empty. */

    int64_t queued_since_ns;   /* when the oldest queued change was made, or NEVER */
    int64_t gathered_since_ns; /* the same for what is gathered, but not committed */
    int64_t deferred_since_ns; /* and for what is deferred */
    uint64_t owed_bytes;       /* see struct backlog */
    int64_t epoch_ns;          /* Stored deadlines are boot times plus this. */
    struct old_value old_values[OLD_VALUES];
};

/* Gives a new store a ledger, which store_free frees. Returns null if memory ran out. */
struct ledger *ledger_attach(struct store *store);
struct ledger *ledger_of(const struct store *store);

/* Whether the node's value may be half written, and so must not be saved. */
bool ledger_is_incomplete(const struct ledger *ledger, const struct node *node);

/* Queues the slot, unless it is queued already. */
void ledger_enqueue(struct ledger *ledger, uint32_t slot);

/* Takes the first slot off the queue, once it has been gathered. */
void ledger_dequeue(struct ledger *ledger);

/* Set which rows of the slot are dirty, and which the database may have. */
void ledger_set_dirty(struct ledger *ledger, uint32_t slot, unsigned rows);
void ledger_set_stored(struct ledger *ledger, uint32_t slot, unsigned rows);

/* Sets the two marks that a sweep looks for. */
void ledger_mark(struct ledger *ledger, uint32_t slot, bool is_used, bool is_watched);

/* Call this before the present round writes anything for the slot, so that it can be undone. */
void ledger_join_round(struct ledger *ledger, uint32_t slot);

/* After a commit. A round that failed keeps its number. */
void ledger_next_round(struct ledger *ledger);

/*
 * Both queue the slot to be written again. The first is for a slot that joined a round that failed,
 * and spares the chunks that earlier rounds saved.
 */
void ledger_undo_round(struct ledger *ledger, uint32_t slot);
void ledger_undo_all(struct ledger *ledger, uint32_t slot);

/* Returns null if the slot has none. */
struct old_value *ledger_old_value(struct ledger *ledger, uint32_t slot);
void ledger_drop_old_value(struct ledger *ledger, uint32_t slot);
