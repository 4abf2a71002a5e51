/*
 * Leaving no trace of a removed value. SQLite zeroes a row where it lies, and a vacuum cuts off the
 * pages that it filled. Two heap_index are left:
 *
 * - A tree's page may keep, in its unused middle, rows that have moved or what it held before. So
 *   the database is written through a VFS that zeroes that part of each on its way to the file.
 * - A long row's last overflow page may be a freed one, and not be filled. So rows are padded.
 *
 * Zeroing freed pages instead would need as much free disk to remove a value as it took.
 */
#include <string.h>

#include "common/util.h"
#include "store/persist/internal.h"

enum page_type {
    INDEX_INTERIOR = 2,
    TABLE_INTERIOR = 5,
    INDEX_LEAF = 10,
    TABLE_LEAF = 13,
};

/* Page 2 is a pointer map, and so is each that follows all the pages that the last one covers. */
#define MAP_PERIOD (PAGE_BYTES / 5 + 1)

/*
 * From SQLite's file format: the least and the most of a row that a leaf stores, and how much of it
 * an overflow page stores.
 */
#define LEAST_LOCAL    ((PAGE_BYTES - 12) * 32 / 255 - 23)
#define MOST_LOCAL     (PAGE_BYTES - 35)
#define OVERFLOW_BYTES (PAGE_BYTES - 4)

/* More than a part's row has beside its blobs. */
#define ROW_OVERHEAD 48

static sqlite3_vfs *plain_vfs;
static const sqlite3_io_methods *plain_methods;
static sqlite3_io_methods wiping_methods;

static size_t number_at(const unsigned char *bytes)
{
    return (size_t)bytes[0] << 8 | bytes[1];
}

/* The length of the page's header, or 0 if the page does not belong to a tree. */
static size_t header_bytes(const unsigned char *page, sqlite3_int64 offset)
{
    if (offset / PAGE_BYTES % MAP_PERIOD == 1)
        return 0;
    if (*page == INDEX_INTERIOR || *page == TABLE_INTERIOR)
        return 12;
    return *page == INDEX_LEAF || *page == TABLE_LEAF ? 8 : 0;
}

static int write_wiped(sqlite3_file *file, const void *data, int length, sqlite3_int64 offset)
{
    unsigned char page[PAGE_BYTES];

    if (length != PAGE_BYTES || !header_bytes(data, offset))
        return plain_methods->xWrite(file, data, length, offset);

    memcpy(page, data, sizeof page);
    const size_t pointers_end = header_bytes(page, offset) + 2 * number_at(&page[3]);
    const size_t cells_start = MIN(number_at(&page[5]), sizeof page);
    if (pointers_end < cells_start)
        memset(page + pointers_end, 0, cells_start - pointers_end);
    return plain_methods->xWrite(file, page, length, offset);
}

static int open_wiping(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                       int *out_flags)
{
    (void)vfs;
    const int result = plain_vfs->xOpen(plain_vfs, name, file, flags, out_flags);

    if (result == SQLITE_OK && flags & SQLITE_OPEN_MAIN_DB) {
        plain_methods = file->pMethods;
        wiping_methods = *plain_methods;
        wiping_methods.xWrite = write_wiped;
        file->pMethods = &wiping_methods;
    }
    return result;
}

const char *wiping_vfs(void)
{
    static sqlite3_vfs vfs;

    if (!plain_vfs && (plain_vfs = sqlite3_vfs_find(NULL))) {
        vfs = *plain_vfs;
        vfs.zName = "wiping";
        vfs.xOpen = open_wiping;
    }
    return plain_vfs && sqlite3_vfs_register(&vfs, false) == SQLITE_OK ? vfs.zName : NULL;
}

/*
 * SQLite fills every overflow page of a row if what is left over fits in the leaf. The padding
 * makes sure that it does.
 */
int wiping_padding(const struct row *row)
{
    const size_t most_bytes = row->blobs[0].length + row->blobs[1].length + ROW_OVERHEAD;
    if (most_bytes <= MOST_LOCAL)
        return 0;

    const int left_over = (int)((most_bytes - LEAST_LOCAL) % OVERFLOW_BYTES);
    const bool is_safe = left_over >= ROW_OVERHEAD && LEAST_LOCAL + left_over <= MOST_LOCAL;
    return is_safe ? 0 : (OVERFLOW_BYTES + ROW_OVERHEAD - left_over) % OVERFLOW_BYTES;
}
