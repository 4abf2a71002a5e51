/*
 * Reading and checking a value in a file. Both are tried at once, with calls that fail rather than
 * wait for the disk. Whatever goes wrong then is left to a job, which alone decides that a value is
 * lost.
 */
#include <string.h>
#include <utlist.h>

#include "store/disk/inner.h"

int read_stored(int descriptor, uint64_t stored_size, struct range range, char *buffer, int flags)
{
    const size_t length = (size_t)(MIN(range.end, MAX(stored_size, range.start)) - range.start);

    for (size_t done = 0; done < length;) {
        const struct iovec part = {buffer + done, length - done};
        const ssize_t count = preadv2(descriptor, &part, 1, (off_t)(range.start + done), flags);

        if (count <= 0)
            return count < 0 ? -errno : -ENOENT;
        done += (size_t)count;
    }
    memset(buffer + length, 0, (size_t)(range.end - range.start) - length);
    return 0;
}

/* Returns the file's descriptor, or -1 if that takes a job. */
static int open_now(struct backing *backing)
{
    if (descriptor_of(backing) < 0 && !backing->is_in_job) {
        const int descriptor =
            directory_open_cached_file(disk_of_backing(backing), backing->file_id);
        if (descriptor >= 0)
            descriptor_keep(backing, descriptor);
    }
    return descriptor_of(backing);
}

/* The part of a range that the value has. */
static struct range clamped(const struct backing *backing, uint64_t offset, size_t length)
{
    const uint64_t start = MIN(offset, backing->size);

    return (struct range){start, start + MIN(length, backing->size - start)};
}

int disk_read_now(struct backing *backing, uint64_t offset, size_t length, store_reader *take,
                  void *context)
{
    const struct range range = clamped(backing, offset, length);
    const struct iovec part = {disk_of_backing(backing)->read_buffer,
                               (size_t)(range.end - range.start)};

    if (backing->is_lost)
        return -EIO;
    backing->has_shown_holes |= blocks_seek(&backing->blocks, range.start, true) < range.end;
    /* Even a read that does not wait sets off reading ahead, which is better left to a job. */
    if (backing->is_cold)
        return -EAGAIN;

    const int descriptor = range.start < backing->stored_size ? open_now(backing) : -1;
    const int error =
        read_stored(descriptor, backing->stored_size, range, part.iov_base, RWF_NOWAIT);
    if (!error) {
        backing_overlay(backing, range, part.iov_base);
        take(context, &part, part.iov_len > 0);
    }
    explicit_bzero(part.iov_base, part.iov_len);
    backing->is_cold = error != 0;
    return error ? -EAGAIN : 0;
}

static int add_read(struct backing *backing, struct range range, void *asker)
{
    struct disk_read *read = malloc(sizeof *read);
    if (!read)
        return -ENOMEM;
    *read = (struct disk_read){.asker = asker, .range = range};
    DL_APPEND(backing->reads, read);
    backing_requeue(backing);
    return 0;
}

int disk_read_later(const struct node *node, uint64_t offset, size_t length, void *asker)
{
    struct backing *backing = value_backing(&node->value);

    return add_read(backing, clamped(backing, offset, length), asker);
}

static bool is_whole_now(struct backing *backing)
{
    uint64_t size = 0;

    return !backing->exists ||
           (descriptor_measure(open_now(backing), &size) == 0 && size >= backing->stored_size);
}

int disk_check_or_free(struct store *store, struct node *node)
{
    struct backing *backing = backing_of(node);

    if (!backing)
        return 0;
    if (backing->is_lost) {
        job_lose_value(store->disk, backing);
        return -ENOENT;
    }
    const int open_error = backing->open_error;
    backing->open_error = 0;
    backing->is_cold = false;
    if (is_whole_now(backing))
        return 0;
    if (open_error)
        return -open_error;

    /* An open that is served again while its check is under way needs no second one. */
    const int error = backing->reads ? 0 : add_read(backing, (struct range){0}, NULL);
    return error ? error : disk_await(store->disk);
}
