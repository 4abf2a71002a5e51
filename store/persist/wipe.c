/*
 * secure_delete zeroes a row where it lies when it is deleted. But when SQLite moves rows between
 * pages, it may leave copies of them in a page's unused middle, and those outlive the row. So the
 * database is written through a VFS that zeroes that part of each leaf on its way to the file.
 */
#include "store/persist/internal.h"

#define TABLE_LEAF        13
#define LEAF_HEADER_BYTES 8

static sqlite3_vfs *plain_vfs;
static const sqlite3_io_methods *plain_methods;
static sqlite3_io_methods wiping_methods;

static size_t number_at(const unsigned char *bytes)
{
    return (size_t)bytes[0] << 8 | bytes[1];
}

static int write_wiped(sqlite3_file *file, const void *data, int length, sqlite3_int64 offset)
{
    unsigned char page[PAGE_BYTES];

    if (length != PAGE_BYTES || *(const unsigned char *)data != TABLE_LEAF)
        return plain_methods->xWrite(file, data, length, offset);

    memcpy(page, data, sizeof page);
    const size_t pointers_end = LEAF_HEADER_BYTES + 2 * number_at(&page[3]);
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
