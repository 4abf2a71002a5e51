/* The few files that are kept open. Opening one again is quick, so the oldest simply makes way. */
#include <unistd.h>

#include "store/disk/inner.h"

int descriptor_of(const struct backing *backing)
{
    if (!backing->descriptor_slot)
        return -1;
    return disk_of_backing(backing)->open_files[backing->descriptor_slot - 1].descriptor;
}

int descriptor_take(struct backing *backing)
{
    const int descriptor = descriptor_of(backing);

    if (descriptor >= 0)
        disk_of_backing(backing)->open_files[backing->descriptor_slot - 1].backing = NULL;
    backing->descriptor_slot = 0;
    return descriptor;
}

void descriptor_keep(struct backing *backing, int descriptor)
{
    struct disk *disk = disk_of_backing(backing);
    struct backing *old;
    size_t slot;

    /* This ends, because there are far fewer jobs than slots. */
    do {
        slot = disk->next_to_close++ % OPEN_FILES;
        old = disk->open_files[slot].backing;
    } while (old && old->is_in_job);

    if (old)
        close(descriptor_take(old));
    disk->open_files[slot].backing = backing;
    disk->open_files[slot].descriptor = descriptor;
    backing->descriptor_slot = (uint8_t)(slot + 1);
}

int descriptor_measure(int descriptor, uint64_t *size)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return -errno;
    *size = (uint64_t)status.st_size;
    return status.st_nlink > 0 && S_ISREG(status.st_mode) ? 0 : -ENOENT;
}
