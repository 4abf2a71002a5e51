/*
 * An entry's format. It is a row of blocks, so that memory stays constant and a block is one read.
 * The first starts with the header. The rest is frames, which never span blocks: a stream and a
 * length, then that many bytes of the command's output.
 */
#include "cli/run/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fail.h"
#include "common/protocol.h"
#include "common/util.h"

#define MAGIC "ttlfs\0r2"

#define NO_FRAME SIZE_MAX

struct frame {
    uint32_t length : 24;
    uint32_t stream : 8;
};

static bool read_block(struct entry *entry, uint64_t offset)
{
    const ssize_t length = pread(entry->file, entry->block, sizeof entry->block, (off_t)offset);

    entry->length = (size_t)MAX(length, 0);
    return length > 0;
}

bool entry_open(struct entry *entry, const struct request *request)
{
    struct entry_header *header = &entry->header;
    char path[PATH_MAX + RUN_HOME_SIZE + ENTRY_NAME_SIZE];
    struct stat status;

    snprintf(path, sizeof path, "%s/" RUN_HOME "%u/%s", request->directory, geteuid(),
             request->name);
    entry->file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (entry->file < 0)
        return false;

    if (fstat(entry->file, &status) == 0 && status.st_uid == geteuid() && read_block(entry, 0) &&
        entry->length >= sizeof *header) {
        memcpy(header, entry->block, sizeof *header);
        if (memcmp(header->magic, MAGIC, sizeof header->magic) == 0 &&
            memcmp(header->name, request->name, sizeof header->name) == 0 &&
            header->size == (uint64_t)status.st_size)
            return true;
    }
    close(entry->file);
    return false;
}

int64_t entry_age(const struct entry *entry)
{
    const struct instant *made = &entry->header.made;
    struct instant now = {0};

    /*
     * The age is taken from the boot clock, which ignores steps of the wall clock. But a saved
     * entry can be from before a restart, and then the wall clock is all there is.
     */
    clock_update(&now);
    const int64_t wall_age_ns = now.wall_ns - MAX(made->wall_ns, 0);
    if (made->boot_ns < 0 || made->boot_ns > now.boot_ns || wall_age_ns > now.boot_ns)
        return MAX(wall_age_ns, now.boot_ns);
    return now.boot_ns - made->boot_ns;
}

bool entry_is_success(const struct entry *entry)
{
    return entry->header.status == 0;
}

bool entry_needs_no_input(const struct entry *entry)
{
    return entry->header.input == INPUT_NONE;
}

bool entry_find(struct entry *entry, const struct request *request)
{
    if (!entry_open(entry, request))
        return false;

    const struct entry_header *header = &entry->header;
    const int64_t age_ns = entry_age(entry);
    if (age_ns < request->ttl_ns && header->input >= request->input &&
        input_matches(&header->input_file) &&
        (entry_is_success(entry) || age_ns < request->failure_ttl_ns))
        return true;
    close(entry->file);
    return false;
}

int entry_take_file(struct entry *entry)
{
    const int file = entry->file;

    entry->file = -1;
    return file;
}

int entry_replay(struct entry *entry)
{
    size_t at = sizeof entry->header;
    struct frame frame;

    for (uint64_t offset = 0;; at = 0) {
        while (at + sizeof frame < entry->length) {
            memcpy(&frame, entry->block + at, sizeof frame);
            at += sizeof frame;
            if (frame.length > entry->length - at ||
                (frame.stream != STDOUT_FILENO && frame.stream != STDERR_FILENO))
                return FAIL("the stored result is damaged; --force replaces it");
            const int error = write_all(frame.stream, entry->block + at, frame.length);
            if (error)
                return output_failure(error);
            at += frame.length;
        }
        offset += entry->length;
        if (offset >= entry->header.size)
            return entry->header.status;
        if (!read_block(entry, offset))
            return FAIL("cannot read the rest of the stored result: %m");
    }
}

void entry_begin(struct entry *entry, int file, const struct request *request)
{
    entry->file = file;
    memset(&entry->header, 0, sizeof entry->header);
    memcpy(entry->header.magic, MAGIC, sizeof entry->header.magic);
    memcpy(entry->header.name, request->name, sizeof entry->header.name);
    if (!request->input_is_in_key)
        entry->header.input_file = input_identify();
    entry->length = sizeof entry->header;
    entry->last_frame = NO_FRAME;
}

/* Writes the block, padded with zeros to `length`, and starts the next. */
static int write_block(struct entry *entry, size_t length)
{
    memset(entry->block + entry->length, 0, length - entry->length);
    entry->header.size += length;
    entry->length = 0;
    entry->last_frame = NO_FRAME;
    return write_all(entry->file, entry->block, length);
}

int entry_append(struct entry *entry, int stream, const char *data, size_t length)
{
    while (length > 0) {
        struct frame frame = {0};

        if (entry->length + sizeof frame >= sizeof entry->block) {
            const int error = write_block(entry, sizeof entry->block);
            if (error)
                return error;
        }

        /* More of the same stream joins the last frame, to be replayed in one write. */
        if (entry->last_frame != NO_FRAME)
            memcpy(&frame, entry->block + entry->last_frame, sizeof frame);
        if (frame.stream != stream) {
            frame = (struct frame){.stream = (uint8_t)stream};
            entry->last_frame = entry->length;
            entry->length += sizeof frame;
        }

        const size_t taken = MIN(length, sizeof entry->block - entry->length);
        frame.length = (frame.length + taken) & 0xffffff;
        memcpy(entry->block + entry->last_frame, &frame, sizeof frame);
        memcpy(entry->block + entry->length, data, taken);
        entry->length += taken;
        data += taken;
        length -= taken;
    }
    return 0;
}

int entry_end(struct entry *entry, int status, enum input_level input)
{
    struct entry_header header = entry->header;

    header.status = (uint8_t)status;
    header.input = (uint8_t)input;
    clock_update(&header.made);
    header.size += entry->length;

    /* The header goes at the start of the first block, which may have been written already. */
    if (entry->header.size == 0) {
        memcpy(entry->block, &header, sizeof header);
    } else {
        const ssize_t written = pwrite(entry->file, &header, sizeof header, 0);
        if (written != sizeof header)
            return written < 0 ? -errno : -EIO;
    }
    return write_block(entry, entry->length);
}
