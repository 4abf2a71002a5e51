/*
 * The table of a large or sparse value: its extents, in a red-black tree by offset, so that writing
 * out of order costs no more than writing in order.
 *
 * The extents are also in a list, which is what saving them reads: first those that are saved,
 * oldest first, and then those that are not.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes from `start` up to, but not including, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};

struct extent {
    RB_ENTRY(extent) branches;
    struct extent *prev, *next;
    struct range range;
    char *data;
    bool is_saved; /* Only a hint: after extents_unsave_since it may be true in error. */
};

struct extent_table {
    RB_HEAD(extent_tree, extent) tree;
    struct extent *list;
    struct extent *first_unsaved;  /* or null */
    struct extent *first_of_round; /* the first that `round` saved, or else the first unsaved */
    struct extent_table *next_discarded;
    uint64_t data_cost;
    uint32_t round; /* the last that saved any */
    uint32_t count : 31;
    bool has_shown_holes : 1;
};

/* Each of these returns null if there is no such extent. */
struct extent *extents_first_ending_after(const struct extent_table *table, uint64_t offset);
struct extent *extents_last_starting_before(const struct extent_table *table, uint64_t offset);
struct extent *extents_next(const struct extent *extent);
struct extent *extents_previous(const struct extent *extent);

/* Adds an unsaved extent, which takes `data` over. Returns null if memory ran out. */
struct extent *extents_add(struct extent_table *table, struct range range, char *data);

/* Frees the extent, but not its data. */
void extents_remove(struct extent_table *table, struct extent *extent);

/* Moves the extent in memory, and returns its new address: see `relocated`. */
struct extent *extents_relocate(struct extent_table *table, struct extent *extent);

void extents_unsave(struct extent_table *table, struct extent *extent);

/* Counts one unsaved extent as saved in `round`, and returns it. Returns null if there is none. */
struct extent *extents_take_unsaved(struct extent_table *table, uint32_t round);

/* Undoes that for the rounds from this one on. Any but the table's latest stands for all. */
void extents_unsave_since(struct extent_table *table, uint32_t first_round);
