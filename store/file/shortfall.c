#include "store/file/shortfall.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/util.h"
#include "store/state.h"

#define MOST_GAPS 32

struct gap {
    uint64_t start;
    uint64_t end;
};

/*
 * The gaps of one value. A value that is cut off but has no such record can never be mended. That
 * is the safe side to err on when memory runs out, or when the gaps are too many to track.
 */
struct shortfall {
    struct shortfall *next;
    uint64_t id; /* of the node */
    size_t count;
    struct gap gaps[MOST_GAPS]; /* in no order, and they may overlap */
};

static struct shortfall *find(const struct store *store, const struct node *node)
{
    struct shortfall *shortfall = NULL;

    if (node->cut_off)
        LL_SEARCH_SCALAR(store->files.shortfalls, shortfall, id, node->id);
    return shortfall;
}

static void shortfall_free(struct store *store, struct shortfall *shortfall)
{
    LL_DELETE(store->files.shortfalls, shortfall);
    free(shortfall);
}

/* Adds a gap, or widens one that it touches. Returns false if the record is full. */
static bool add_gap(struct shortfall *shortfall, struct gap gap)
{
    for (struct gap *each = shortfall->gaps; each < shortfall->gaps + shortfall->count; each++) {
        if (gap.start <= each->end && each->start <= gap.end) {
            *each = (struct gap){MIN(each->start, gap.start), MAX(each->end, gap.end)};
            return true;
        }
    }
    if (shortfall->count == MOST_GAPS)
        return false;
    shortfall->gaps[shortfall->count++] = gap;
    return true;
}

/* Takes a range out of the gaps. Returns false if that splits them into too many. */
static bool subtract(struct shortfall *shortfall, uint64_t start, uint64_t end)
{
    const struct shortfall old = *shortfall;
    bool has_room = true;

    shortfall->count = 0;
    for (const struct gap *each = old.gaps; each < old.gaps + old.count; each++) {
        if (each->start < start)
            has_room &= add_gap(shortfall, (struct gap){each->start, MIN(each->end, start)});
        if (each->end > end)
            has_room &= add_gap(shortfall, (struct gap){MAX(each->start, end), each->end});
    }
    return has_room;
}

void shortfall_add(struct store *store, struct node *node, uint64_t start, uint64_t end)
{
    struct shortfall *shortfall = find(store, node);

    if (!node->cut_off && (shortfall = calloc(1, sizeof *shortfall))) {
        shortfall->id = node->id;
        LL_PREPEND(store->files.shortfalls, shortfall);
    }
    node->cut_off = true;
    note_change(store, node, CHANGE_METADATA);
    if (shortfall && start < end && !add_gap(shortfall, (struct gap){start, end}))
        shortfall_free(store, shortfall);
}

void shortfall_note_write(struct store *store, struct node *node, uint64_t start, uint64_t end)
{
    struct shortfall *shortfall = find(store, node);
    if (!shortfall)
        return;
    if (!subtract(shortfall, start, end))
        shortfall_free(store, shortfall);
    else if (shortfall->count == 0)
        shortfall_clear(store, node);
}

void shortfall_note_growth(struct store *store, struct node *node)
{
    const struct shortfall *shortfall = find(store, node);

    if (shortfall && shortfall->count == 0)
        shortfall_clear(store, node);
}

void shortfall_note_truncation(struct store *store, const struct node *node, uint64_t size)
{
    struct shortfall *shortfall = find(store, node);

    if (shortfall)
        (void)subtract(shortfall, size, UINT64_MAX); /* This splits no gap. */
}

void shortfall_swap(struct store *store, struct node *first, struct node *second)
{
    struct shortfall *of_first = find(store, first);
    struct shortfall *of_second = find(store, second);
    const bool was_cut_off = first->cut_off;

    if (of_first)
        of_first->id = second->id;
    if (of_second)
        of_second->id = first->id;
    first->cut_off = second->cut_off;
    second->cut_off = was_cut_off;
}

void shortfall_clear(struct store *store, struct node *node)
{
    struct shortfall *shortfall = find(store, node);

    if (shortfall)
        shortfall_free(store, shortfall);
    node->cut_off = false;
}
