/* Turning nodes and the mount's state into rows, and rows back into them. */
#pragma once

#include "store/persist/ledger.h"

/* The kinds of rows that the node takes, as a set of enum rows. */
unsigned encode_rows_of(const struct node *node);

/*
 * Adds the node's row to the batch. If they are in `rows`, it also adds its lists, and the chunk of
 * a value that does not track its chunks.
 */
void encode_node(const struct ledger *ledger, const struct node *node, unsigned rows,
                 struct batch *batch);
void encode_chunk(uint32_t slot, const struct chunk *chunk, struct batch *batch);
struct node_image decode_node(const struct ledger *ledger, const struct row *row);

/* For the row of a value in a file: gives one run of its blocks, or false past the last. */
bool decode_run(const struct row *row, size_t index, struct range *run);

/* Fills in the mount's row, apart from the root's options. */
void encode_mount(const struct ledger *ledger, struct row *row);

/* Sets the ledger's epoch, and imports the policy's state. */
void decode_mount(struct ledger *ledger, struct import *import, const struct row *row);

/* Fills in the root's options, from a store that is new and so shows this mount's options. */
void encode_root_options(const struct store *store, struct row *row);

/*
 * Applies to the root each option that differs between the last mount and this one. For the others,
 * the root keeps what was saved, so that a chmod survives a restart.
 */
void decode_root_options(struct store *store, const struct row *old, const struct row *new);

/* How durations and boot times are stored. Either may be NEVER. */
int64_t stored_duration(int64_t duration_ns);
int64_t loaded_duration(int64_t stored);
int64_t stored_time(const struct ledger *ledger, int64_t boot_ns);
int64_t loaded_time(const struct ledger *ledger, int64_t stored);

/* A policy's state is four numbers in a row: its ticks, turnover, main end and share shift. */
void encode_policy_state(const struct policy_state *state, int64_t numbers[static 4]);
struct policy_state decode_policy_state(const int64_t numbers[static 4]);
