#include "store/value/extents.h"

#include <stdlib.h>
#include <utlist.h>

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

static void append_dirty(struct extent_table *table, struct extent *extent)
{
    DL_APPEND(table->list, extent);
    extent->is_clean = false;
    if (!table->first_dirty)
        table->first_dirty = extent;
    if (!table->checkpoint)
        table->checkpoint = extent;
}

/* If `first_dirty` or `checkpoint` is at `extent`, moves it to `successor`. */
static void pass_marks(struct extent_table *table, const struct extent *extent,
                       struct extent *successor)
{
    if (table->first_dirty == extent)
        table->first_dirty = successor;
    if (table->checkpoint == extent)
        table->checkpoint = successor;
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
    append_dirty(table, extent);
    table->count++;
    return extent;
}

void extents_remove_and_free(struct extent_table *table, struct extent *extent)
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

void extents_mark_dirty(struct extent_table *table, struct extent *extent)
{
    leave_list(table, extent);
    append_dirty(table, extent);
}

struct extent *extents_take_dirty(struct extent_table *table)
{
    struct extent *extent = table->first_dirty;
    if (!extent)
        return NULL;
    table->first_dirty = extent->next;
    extent->is_clean = true;
    return extent;
}
