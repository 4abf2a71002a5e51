/*
 * The table of a large or sparse value: its extents, in a red-black tree by offset, so that writing
 * out of order costs no more than writing in order.
 *
 * The extents are also in a list: first the clean ones, in the order in which they became clean,
 * and then the dirty ones. So moving the boundary back makes any number of them dirty at once.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/value/range.h"

struct extent {
    RB_ENTRY(extent) branches;
    struct extent *prev, *next;
    struct range range;
    char *data;
    bool is_clean; /* Only a hint: moving `first_dirty` back does not clear it. */
};

struct extent_table {
    RB_HEAD(extent_tree, extent) tree;
    struct extent *list;
    struct extent *first_dirty; /* or null */
    struct extent *checkpoint;  /* where a rollback puts `first_dirty`; never after it */
    struct extent_table *next_discarded;
    uint64_t data_cost;
    uint32_t count : 31;
    bool has_shown_holes : 1;
};

/* Each of these returns null if there is no such extent. */
struct extent *extents_first_ending_after(const struct extent_table *table, uint64_t offset);
struct extent *extents_last_starting_before(const struct extent_table *table, uint64_t offset);
struct extent *extents_next(const struct extent *extent);
struct extent *extents_previous(const struct extent *extent);

/* Adds a dirty extent, which takes `data` over. Returns null if memory ran out. */
struct extent *extents_add(struct extent_table *table, struct range range, char *data);

/* Takes the extent out of the table and frees it, but not its data. */
void extents_remove_and_free(struct extent_table *table, struct extent *extent);

/* Moves the extent in memory, and returns its new address: see `relocated`. */
struct extent *extents_relocate(struct extent_table *table, struct extent *extent);

void extents_mark_dirty(struct extent_table *table, struct extent *extent);

/* Makes the first dirty extent clean, and returns it. Returns null if there is none. */
struct extent *extents_take_dirty(struct extent_table *table);
