/*
 * An entry's format. It is a row of blocks, so that memory stays constant and a block is one read.
 * The first starts with the header. The rest is frames, which never span blocks: a stream and a
 * length, then that many bytes of the command's output.
 */
#include <signal.h>

#include "cli/run/run.h"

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

bool entry_open(struct entry *entry, const struct run *run)
{
    struct entry_header *header = &entry->header;
    char path[PATH_MAX + 32 + ENTRY_NAME_SIZE];
    struct stat status;

    snprintf(path, sizeof path, "%s/" RUN_HOME "%u/%s", run->directory, geteuid(), run->name);
    entry->file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (entry->file < 0)
        return false;

    if (fstat(entry->file, &status) == 0 && status.st_uid == geteuid() && read_block(entry, 0) &&
        entry->length >= sizeof *header) {
        memcpy(header, entry->block, sizeof *header);
        if (memcmp(header->magic, MAGIC, sizeof header->magic) == 0 &&
            memcmp(header->name, run->name, sizeof header->name) == 0 &&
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

    /* The boot clock ignores steps of the wall clock, but a mount can outlive a restart. */
    clock_update(&now);
    const int64_t wall_age_ns = now.wall_ns - MAX(made->wall_ns, 0);
    if (made->boot_ns < 0 || made->boot_ns > now.boot_ns || wall_age_ns > now.boot_ns)
        return MAX(wall_age_ns, now.boot_ns);
    return now.boot_ns - made->boot_ns;
}

int output_failure(int error)
{
    return error == EPIPE ? die_by_signal(SIGPIPE)
                          : FAIL("cannot write the output: %s", strerror(error));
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
            if (!write_all(frame.stream, entry->block + at, frame.length))
                return output_failure(errno);
            at += frame.length;
        }
        offset += entry->length;
        if (offset >= entry->header.size)
            return entry->header.status;
        if (!read_block(entry, offset))
            return FAIL("cannot read the rest of the stored result: %m");
    }
}

void entry_begin(struct entry *entry, int file, const struct run *run)
{
    entry->file = file;
    memset(&entry->header, 0, sizeof entry->header);
    memcpy(entry->header.magic, MAGIC, sizeof entry->header.magic);
    memcpy(entry->header.name, run->name, sizeof entry->header.name);
    if (!run->input_is_in_key)
        entry->header.input_file = input_identify();
    entry->length = sizeof entry->header;
    entry->last_frame = NO_FRAME;
}

static bool write_block(struct entry *entry, size_t length)
{
    memset(entry->block + entry->length, 0, length - entry->length);
    entry->header.size += length;
    entry->length = 0;
    entry->last_frame = NO_FRAME;
    return write_all(entry->file, entry->block, length);
}

bool entry_append(struct entry *entry, int stream, const char *data, size_t length)
{
    while (length > 0) {
        struct frame frame = {0};

        if (entry->length + sizeof frame >= sizeof entry->block &&
            !write_block(entry, sizeof entry->block))
            return false;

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
    return true;
}

bool entry_end(struct entry *entry, int status, enum input_level input)
{
    struct entry_header header = entry->header;

    header.status = (uint8_t)status;
    header.input = (uint8_t)input;
    clock_update(&header.made);
    header.size += entry->length;

    if (entry->header.size == 0)
        memcpy(entry->block, &header, sizeof header);
    else if (pwrite(entry->file, &header, sizeof header, 0) != sizeof header)
        return false;
    return write_block(entry, entry->length);
}
