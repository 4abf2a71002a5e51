#include "store/value/extents.h"

#include <utlist.h>

#include "common/allocator.h"

/* Extents never overlap, so their ends give their order. */
static int compare_ends(const struct extent *first, const struct extent *second)
{
    return (first->range.end > second->range.end) - (first->range.end < second->range.end);
}

RB_GENERATE_INTERNAL(extent_tree, extent, branches, compare_ends, __attribute__((unused)) static)

struct extent *extents_first_ending_after(const struct extent_table *table, uint64_t offset)
{
    struct extent_tree tree = table->tree;
    struct extent probe = {.range.end = offset + 1};

    return offset == UINT64_MAX ? NULL : RB_NFIND(extent_tree, &tree, &probe);
}

struct extent *extents_last_starting_before(const struct extent_table *table, uint64_t offset)
{
    struct extent_tree tree = table->tree;
    struct extent *extent = extents_first_ending_after(table, offset);

    if (!extent)
        return RB_MAX(extent_tree, &tree);
    return extent->range.start < offset ? extent : extents_previous(extent);
}

struct extent *extents_next(const struct extent *extent)
{
    return RB_NEXT(extent_tree, NULL, (struct extent *)extent);
}

struct extent *extents_previous(const struct extent *extent)
{
    return RB_PREV(extent_tree, NULL, (struct extent *)extent);
}

static void append_unsaved(struct extent_table *table, struct extent *extent)
{
    DL_APPEND(table->list, extent);
    extent->is_saved = false;
    if (!table->first_unsaved)
        table->first_unsaved = extent;
    if (!table->first_of_round)
        table->first_of_round = extent;
}

/* Points the table's two marks that are on `extent` at `successor` instead. */
static void pass_marks(struct extent_table *table, const struct extent *extent,
                       struct extent *successor)
{
    if (table->first_unsaved == extent)
        table->first_unsaved = successor;
    if (table->first_of_round == extent)
        table->first_of_round = successor;
}

static void leave_list(struct extent_table *table, struct extent *extent)
{
    pass_marks(table, extent, extent->next);
    DL_DELETE(table->list, extent);
}

struct extent *extents_add(struct extent_table *table, struct range range, char *data)
{
    struct extent *extent = malloc(sizeof *extent);
    if (!extent)
        return NULL;
    *extent = (struct extent){.range = range, .data = data};
    RB_INSERT(extent_tree, &table->tree, extent);
    append_unsaved(table, extent);
    table->count++;
    return extent;
}

void extents_remove(struct extent_table *table, struct extent *extent)
{
    RB_REMOVE(extent_tree, &table->tree, extent);
    leave_list(table, extent);
    table->count--;
    free(extent);
}

struct extent *extents_relocate(struct extent_table *table, struct extent *extent)
{
    struct extent *moved = malloc(sizeof *moved);
    if (!moved)
        return extent;
    *moved = *extent;
    RB_REMOVE(extent_tree, &table->tree, extent);
    RB_INSERT(extent_tree, &table->tree, moved);
    DL_REPLACE_ELEM(table->list, extent, moved);
    pass_marks(table, extent, moved);
    free(extent);
    return moved;
}

void extents_unsave(struct extent_table *table, struct extent *extent)
{
    leave_list(table, extent);
    append_unsaved(table, extent);
}

struct extent *extents_take_unsaved(struct extent_table *table, uint32_t round)
{
    struct extent *extent = table->first_unsaved;
    if (!extent)
        return NULL;
    if (table->round != round)
        table->first_of_round = extent;
    table->round = round;
    table->first_unsaved = extent->next;
    extent->is_saved = true;
    return extent;
}

void extents_unsave_since(struct extent_table *table, uint32_t first_round)
{
    if (first_round < table->round)
        table->first_of_round = table->list;
    if (first_round <= table->round)
        table->first_unsaved = table->first_of_round;
}
