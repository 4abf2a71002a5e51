/*
 * A directory's dentries, and reading them while they change.
 *
 * They lie in an array of cells, and a listing's position is a cell's number, from the last down to
 * the first. So resuming is not a scan, and a listing ends however fast files arrive. While the
 * directory is open no dentry moves, and a removal leaves a vacancy; otherwise the last dentries
 * move into the vacancies, and the array shrinks.
 *
 * A cell stores a dentry's address, or else is odd and stores the next vacancy.
 */
#include "store/tree/directory.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/containers/array.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/dentry.h"
#include "store/tree/tree.h"

#define VACANT ((uintptr_t)1)

#define LEAST_CAPACITY 2
#define MOST_CELLS     (UINT32_C(1) << 30)

/* After a listing there may be a million vacancies, and each change fills only so many. */
#define MOST_MOVES 16

/* How long looking at a cell takes. */
#define CELL_NS 4

static struct dentry *dentry_in(const struct directory *directory, uint32_t cell)
{
    return directory->cells[cell] & VACANT ? NULL : (struct dentry *)directory->cells[cell];
}

void directory_put(struct dentry *dentry, uint32_t cell)
{
    dentry->parent->directory->cells[cell] = (uintptr_t)dentry;
    dentry->cell = cell;
}

static bool resize(struct directory *directory, uint32_t capacity)
{
    uintptr_t *cells = array_resize(directory->cells, directory->capacity * sizeof *cells,
                                    capacity * sizeof *cells);
    if (!cells)
        return false;
    directory->cells = cells;
    directory->capacity = capacity;
    return true;
}

/* Returns a cell that is vacant, or the end. The chain may run through cells beyond the end. */
static uint32_t take_vacancy(struct directory *directory)
{
    while (directory->first_vacancy) {
        const uint32_t cell = directory->first_vacancy - 1;
        directory->first_vacancy = (uint32_t)(directory->cells[cell] >> 1);
        if (cell < directory->end)
            return cell;
    }
    return directory->end;
}

static void drop_vacant_end(struct directory *directory)
{
    while (directory->end > 0 && !dentry_in(directory, directory->end - 1))
        directory->end--;
}

int directory_add(struct dentry *dentry)
{
    struct directory *directory = dentry->parent->directory;
    const uint32_t cell = take_vacancy(directory);

    if (cell == directory->capacity &&
        (cell == MOST_CELLS || !resize(directory, MAX(2 * cell, LEAST_CAPACITY))))
        return -ENOMEM;
    directory->end = MAX(directory->end, cell + 1);
    directory->dentries++;
    directory_put(dentry, cell);
    return 0;
}

bool directory_tidy(const struct node *node)
{
    struct directory *directory = node->directory;

    drop_vacant_end(directory);
    for (int moves = 0; directory->end > directory->dentries; moves++) {
        if (node->opens || moves == MOST_MOVES)
            return node->opens;
        directory_put(dentry_in(directory, directory->end - 1), take_vacancy(directory));
        directory->end--;
        drop_vacant_end(directory);
    }

    directory->first_vacancy = 0;
    if (directory->capacity > LEAST_CAPACITY && directory->dentries < directory->capacity / 4)
        (void)resize(directory, MAX(2 * directory->dentries, LEAST_CAPACITY));
    return true;
}

void directory_remove(const struct dentry *dentry)
{
    struct directory *directory = dentry->parent->directory;

    directory->cells[dentry->cell] = (uintptr_t)directory->first_vacancy << 1 | VACANT;
    directory->first_vacancy = dentry->cell + 1;
    directory->dentries--;
    directory_tidy(dentry->parent);
}

struct dentry *directory_last(const struct node *node)
{
    const struct directory *directory = node->directory;
    return directory->end ? dentry_in(directory, directory->end - 1) : NULL;
}

struct dentry *directory_dentry(const struct node *node, uint32_t cell)
{
    return dentry_in(node->directory, cell);
}

void directory_relocate(struct node *node)
{
    assert(node->directory);
    struct directory *directory = node->directory = relocated(node->directory, sizeof *directory);

    directory->cells = relocated(directory->cells, directory->capacity * sizeof *directory->cells);
    for (uint32_t cell = 0; cell < directory->end; cell++) {
        struct dentry *dentry = dentry_in(directory, cell);
        if (dentry)
            dentry->parent = node;
    }
}

void directory_free(struct directory *directory)
{
    array_free(directory->cells, directory->capacity * sizeof *directory->cells);
    free_wiped(directory->last_path);
    group_free(directory->group);
    free(directory);
}

int store_open_node(struct store *store, struct node *node)
{
    if (node->opens == STORE_MOST_OPENS)
        return -ENFILE;
    node->opens++;
    node_reindex_or_free(store, node);
    return 0;
}

void store_close_node(struct store *store, struct node *node)
{
    node->opens--;
    if (S_ISDIR(node->mode))
        directory_tidy(node);
    node_reindex_or_free(store, node);
}

int store_list(struct store *store, const struct node *node, uint64_t *position,
               const struct dentry **dentry)
{
    const struct directory *directory = node->directory;
    uint64_t above = *position > LISTING_START ? *position - LISTING_START - 1 : directory->end;

    *dentry = NULL;
    if (expire_is_gone(store, node))
        return 0;
    /* The check for expiry may remove names and so lower the end, which is read each time. */
    while ((above = MIN(above, directory->end)) > 0) {
        if (turn_is_over(store))
            return -EAGAIN;
        const struct dentry *found = dentry_in(directory, (uint32_t)--above);

        turn_spend(store, CELL_NS);
        *position = LISTING_START + 1 + above;
        if (found && dentry_is_listed(found) && !expire_check_or_free(store, found->node)) {
            *dentry = found;
            break;
        }
    }
    return 0;
}
