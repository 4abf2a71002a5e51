/*
 * Leaving no copy of a value in SQLite's memory, where it would outlive its key. SQLite cannot be
 * told which value has gone, so between transactions all of them are wiped. They lie in:
 *
 * - its page cache and its rows, which it can be made to free, and which are wiped when it does;
 * - two scratch pages that it keeps until it closes, which it is made to take from a pool of ours;
 * - the stack.
 */
#include <string.h>

#include "common/util.h"
#include "store/persist/internal.h"
#include "store/persist/persist.h"

/*
 * SQLite takes page buffers from this pool if they fit. A cached page has a header too and does
 * not, so only scratch pages, to which SQLite adds up to 8 bytes, are ever here.
 */
static struct scratch_page {
    void *next_free; /* SQLite's list of the free ones must survive the wiping. */
    char bytes[PAGE_BYTES];
} scratch_pages[8];

/* Several times as deep as saving or loading goes. */
#define STACK_BYTES (64 << 10)

static sqlite3_mem_methods plain_memory;

static void free_wiping(void *data)
{
    explicit_bzero(data, (size_t)plain_memory.xSize(data));
    plain_memory.xFree(data);
}

static void *realloc_wiping(void *old, int bytes)
{
    void *moved = plain_memory.xMalloc(bytes);

    if (!moved)
        return NULL;
    memcpy(moved, old, (size_t)MIN(bytes, plain_memory.xSize(old)));
    free_wiping(old);
    return moved;
}

int wiping_memory_set_up(void)
{
    if (plain_memory.xFree)
        return SQLITE_OK;
    int result = sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain_memory);
    sqlite3_mem_methods wiping_memory = plain_memory;

    wiping_memory.xFree = free_wiping;
    wiping_memory.xRealloc = realloc_wiping;
    if (result == SQLITE_OK)
        result = sqlite3_config(SQLITE_CONFIG_MALLOC, &wiping_memory);
    if (result == SQLITE_OK) /* Small allocations would be reused without being freed. */
        result = sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    if (result == SQLITE_OK)
        result = sqlite3_config(SQLITE_CONFIG_PAGECACHE, scratch_pages, (int)sizeof *scratch_pages,
                                (int)COUNT_OF(scratch_pages));
    return result;
}

/* Not inlined, so that its array lies where the frames of the caller's earlier calls did. */
__attribute__((noinline)) static void wipe_stack(void)
{
    char stack[STACK_BYTES];

    explicit_bzero(stack, sizeof stack);
}

void persist_wipe_memory(const struct persist *persist)
{
    /* After a failed rollback, the scratch pages may yet be in use. */
    if (!sqlite3_get_autocommit(persist->database))
        return;
    (void)sqlite3_db_release_memory(persist->database); /* It cannot fail. */
    for (size_t i = 0; i < COUNT_OF(scratch_pages); i++)
        explicit_bzero(scratch_pages[i].bytes, sizeof scratch_pages[i].bytes);
    wipe_stack();
}
