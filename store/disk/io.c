/* Running a job, which is the part of it that waits for the disk. It touches nothing but the job.
 */
#include <fcntl.h>
#include <unistd.h>

#include "store/disk/inner.h"

static int open_file(struct disk_job *job)
{
    uint64_t size = 0;

    if (job->descriptor < 0) {
        const int descriptor = job->exists ? directory_open_file(job->disk, job->file_id)
                                           : directory_make_file(job->disk, job->file_id);
        if (descriptor < 0)
            return descriptor;
        job->descriptor = descriptor;
    }
    if (!job->exists) {
        job->exists = true;
        return 0;
    }

    /* Writing to a file that has been cut short would turn what is missing into zeros. */
    const int error = descriptor_measure(job->descriptor, &size);
    if (error || size < job->stored_size)
        return error ? error : -ENOENT;
    /* A crash or a failed write can leave bytes past the end, which must not show if it grows. */
    if (size > job->stored_size && job->edit_count > 0 &&
        ftruncate(job->descriptor, (off_t)job->stored_size) != 0)
        return -errno;
    return 0;
}

/* Writes all the parts, and uses them up in doing so. */
static int write_parts(int descriptor, struct iovec *parts, int count, uint64_t offset)
{
    while (count > 0) {
        const ssize_t written = pwritev(descriptor, parts, count, (off_t)offset);
        if (written < 0)
            return -errno;

        size_t left = (size_t)written;
        offset += left;
        for (; count > 0 && left >= parts->iov_len; count--)
            left -= parts++->iov_len;
        if (count > 0)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return 0;
}

/* Does the next edit, which is a write, and in the same call those that carry on from it. */
static int write_run(struct disk_job *job)
{
    struct edit *const *edits = job->edits + job->done_count;
    struct iovec parts[JOB_EDITS];
    uint64_t end = edits[0]->range.start;
    size_t count = 0;

    for (; job->done_count + count < job->edit_count; count++) {
        struct edit *edit = edits[count];
        if (edit->kind != EDIT_WRITE || edit->range.start != end)
            break;
        parts[count] = (struct iovec){edit->data, (size_t)(edit->range.end - end)};
        end = edit->range.end;
    }
    const int error = write_parts(job->descriptor, parts, (int)count, edits[0]->range.start);
    if (error)
        return error;
    job->stored_size = MAX(job->stored_size, end);
    job->done_count += count;
    return 0;
}

static int do_next_edit(struct disk_job *job)
{
    const struct edit *edit = job->edits[job->done_count];
    const uint64_t start = edit->range.start;
    const uint64_t end = MIN(edit->range.end, block_end(job->stored_size));

    if (edit->kind == EDIT_WRITE)
        return write_run(job);
    if (edit->kind == EDIT_RESIZE) {
        if (ftruncate(job->descriptor, (off_t)start) != 0)
            return -errno;
        job->stored_size = start;
    } else if (start < end && fallocate(job->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                        (off_t)start, (off_t)(end - start)) != 0) {
        return -errno;
    }
    job->done_count++;
    return 0;
}

static int do_read(const struct disk_job *job)
{
    struct disk_read *read = job->read;

    read->buffer = malloc((size_t)(read->range.end - read->range.start) + 1);
    if (!read->buffer)
        return -ENOMEM;
    return read_stored(job->descriptor, job->stored_size, read->range, read->buffer, 0);
}

void disk_run_job(struct disk_job *job)
{
    if (job->removes) {
        if (job->descriptor >= 0)
            close(job->descriptor);
        job->edit_error = job->exists ? directory_remove_file(job->disk, job->file_id) : 0;
        return;
    }
    if (job->exists || job->edit_count > 0)
        job->edit_error = open_file(job);
    /* A file that could not be made has nothing that the read needs: its edits have it all. */
    const int open_error = job->exists ? job->edit_error : 0;

    while (job->done_count < job->edit_count && !job->edit_error)
        job->edit_error = do_next_edit(job);
    if (job->read)
        job->read->error = open_error ? open_error : do_read(job);
}
