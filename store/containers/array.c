#include "store/containers/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/util.h"

#define LEAST_MAPPED_BYTES (128 * 1024)

void array_free(void *items, size_t bytes)
{
    if (bytes < LEAST_MAPPED_BYTES)
        free(items);
    else
        (void)munmap(items, bytes); /* If this fails, the mapping merely stays. */
}

static void *mapped(void *address)
{
    return address == MAP_FAILED ? NULL : address;
}

void *array_resize(void *items, size_t old_bytes, size_t new_bytes)
{
    if (MAX(old_bytes, new_bytes) < LEAST_MAPPED_BYTES)
        return realloc(items, new_bytes);
    if (MIN(old_bytes, new_bytes) >= LEAST_MAPPED_BYTES)
        return mapped(mremap(items, old_bytes, new_bytes, MREMAP_MAYMOVE));

    void *moved = new_bytes < LEAST_MAPPED_BYTES
                      ? malloc(new_bytes)
                      : mapped(mmap(NULL, new_bytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (moved && items) {
        memcpy(moved, items, MIN(old_bytes, new_bytes));
        array_free(items, old_bytes);
    }
    return moved;
}

void *array_grow_zeroed(void *items, size_t old_bytes, size_t new_bytes)
{
    char *grown = array_resize(items, old_bytes, new_bytes);

    if (grown && new_bytes < LEAST_MAPPED_BYTES) /* A mapping's new pages are zeros already. */
        memset(grown + old_bytes, 0, new_bytes - old_bytes);
    return grown;
}
