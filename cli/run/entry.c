/*
 * An entry's format, which is the same on every host. It is a row of blocks, so that memory stays
 * constant and a block is one read. The first starts with the header and the label. The rest is
 * frames, which never span blocks: a length in three bytes, low byte first, a byte for the stream,
 * and then that much of the command's output.
 */
#include "cli/run/entry.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/fail.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/text/parse.h"
#include "common/util.h"

#define MAGIC "ttlfs\0r3"

#define FRAME_BYTES       sizeof(uint32_t)
#define FRAME_LENGTH_BITS 24
#define NO_FRAME          SIZE_MAX

/* Two clocks that differ by less than this have not been set in between. */
#define CLOCK_TOLERANCE MILLISECOND

enum number {
    SIZE,
    LABEL_LENGTH,
    STATUS,
    INPUT_LEVEL,
    INPUT_SIZE,
    INPUT_CHANGE_NS,
    INPUT_DEVICE,
    INPUT_INODE,
    RUN_NS,
    LIFETIME_NS,
    END_WALL_NS,
    END_BOOT_NS, /* It means something only during the boot that the header names. */
    NUMBERS
};

_Static_assert(NUMBERS == HEADER_NUMBERS, "the header holds every number");
_Static_assert(offsetof(struct entry_header, numbers) == 8 + ENTRY_NAME_SIZE + BOOT_ID_SIZE,
               "the header has no padding");

struct frame {
    size_t length;
    int stream;
};

static uint64_t get(const struct entry *entry, enum number number)
{
    return le64toh(entry->header.numbers[number]);
}

/* Times are never negative, so that a damaged one cannot overflow a subtraction. */
static int64_t get_time(const struct entry *entry, enum number number)
{
    return (int64_t)(get(entry, number) & INT64_MAX);
}

static void set(struct entry *entry, enum number number, uint64_t value)
{
    entry->header.numbers[number] = htole64(value);
}

static struct frame get_frame(const struct entry *entry, size_t at)
{
    uint32_t bits;

    memcpy(&bits, entry->block + at, FRAME_BYTES);
    bits = le32toh(bits);
    return (struct frame){bits % (1U << FRAME_LENGTH_BITS), (int)(bits >> FRAME_LENGTH_BITS)};
}

static void set_frame(struct entry *entry, size_t at, struct frame frame)
{
    const uint32_t bits =
        htole32((uint32_t)frame.length | (uint32_t)frame.stream << FRAME_LENGTH_BITS);
    memcpy(entry->block + at, &bits, FRAME_BYTES);
}

/* Leaves `id` all zeros if the kernel does not tell. */
static void read_boot_id(char id[static BOOT_ID_SIZE])
{
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

    memset(id, 0, BOOT_ID_SIZE);
    if (file < 0)
        return;
    if (read(file, id, BOOT_ID_SIZE) < 0)
        *id = '\0';
    close(file);
}

static bool read_block(struct entry *entry, uint64_t offset, size_t most)
{
    const ssize_t length = pread(entry->file, entry->block, most, (off_t)offset);

    entry->length = (size_t)MAX(length, 0);
    return length > 0;
}

int entry_open_file(int directory, const char *path, int more_flags)
{
    return openat(directory, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | more_flags);
}

/* Reads the header, and up to `most` bytes with it. Returns false if it is no such entry. */
static bool read_header(struct entry *entry, const char *name, size_t most)
{
    struct entry_header *header = &entry->header;
    struct stat status;

    if (fstat(entry->file, &status) != 0 || status.st_uid != geteuid() ||
        !read_block(entry, 0, most) || entry->length < sizeof *header)
        return false;
    memcpy(header, entry->block, sizeof *header);
    entry->size = get(entry, SIZE);
    entry->mtime_ns = time_from_timespec(status.st_mtim);
    entry->result = (struct result){
        .status = (uint8_t)get(entry, STATUS),
        .input = (uint8_t)get(entry, INPUT_LEVEL),
        .input_file = {(int64_t)get(entry, INPUT_SIZE), (int64_t)get(entry, INPUT_CHANGE_NS),
                       get(entry, INPUT_DEVICE), get(entry, INPUT_INODE)},
        .run_ns = get_time(entry, RUN_NS),
        .lifetime_ns = get_time(entry, LIFETIME_NS),
    };
    return memcmp(header->magic, MAGIC, sizeof header->magic) == 0 &&
           strncmp(header->name, name, sizeof header->name) == 0 &&
           entry->size == (uint64_t)status.st_size && get(entry, LABEL_LENGTH) <= LONGEST_LABEL;
}

bool entry_load(struct entry *entry, int file, const char *name)
{
    entry->file = file;
    if (file < 0)
        return false;
    if (read_header(entry, name, sizeof entry->block))
        return true;
    close(file);
    return false;
}

bool entry_peek(struct entry *entry, int directory, const char *name)
{
    entry->file = entry_open_file(directory, name, O_NOATIME);
    if (entry->file < 0)
        return false;
    const bool is_whole = read_header(entry, name, sizeof entry->header);
    close(entry->file);
    return is_whole;
}

void entry_date_by_deadline(struct entry *entry)
{
    const int64_t lifetime_ns = entry->result.lifetime_ns;
    const int64_t now_ns = clock_wall_ns();
    int64_t end_ns = get_time(entry, END_WALL_NS);
    char date[TIME_TEXT_SIZE] = "";
    int64_t deadline_ns;

    if (lifetime_ns != NEVER &&
        fgetxattr(entry->file, ATTRIBUTE_EXPIRES, date, sizeof date - 1) > 0 &&
        parse_date(date, now_ns, &deadline_ns) == 0)
        end_ns = MAX(deadline_ns - lifetime_ns, 0);
    set(entry, END_WALL_NS, (uint64_t)MIN(end_ns, now_ns));
    set(entry, END_BOOT_NS, INT64_MAX);
}

static bool is_of_this_boot(const struct entry *entry)
{
    char id[BOOT_ID_SIZE];

    read_boot_id(id);
    return *id && memcmp(id, entry->header.boot_id, sizeof id) == 0;
}

/*
 * The wall clock is all there is for an entry from another host or from before a restart. But it
 * can be set back, which must not make an entry young again. So the boot clock counts too where it
 * can, and the greater age is taken.
 */
int64_t entry_age(const struct entry *entry)
{
    struct instant now = {0};

    clock_update(&now);
    const int64_t wall_age_ns = now.wall_ns - get_time(entry, END_WALL_NS);
    const int64_t boot_age_ns = now.boot_ns - get_time(entry, END_BOOT_NS);
    if (wall_age_ns >= 0 && boot_age_ns - CLOCK_TOLERANCE <= wall_age_ns)
        return wall_age_ns;
    if (boot_age_ns >= 0 && is_of_this_boot(entry))
        return MAX(boot_age_ns, wall_age_ns);
    return wall_age_ns >= 0 ? wall_age_ns : NEVER;
}

int64_t entry_time_left(const struct entry *entry)
{
    const int64_t lifetime_ns = entry->result.lifetime_ns;
    return lifetime_ns == NEVER ? NEVER : lifetime_ns - entry_age(entry);
}

int64_t entry_start(const struct entry *entry)
{
    return get_time(entry, END_WALL_NS) - entry->result.run_ns;
}

int entry_replay(struct entry *entry)
{
    size_t at = sizeof entry->header + (size_t)get(entry, LABEL_LENGTH);

    for (uint64_t offset = 0;; at = 0) {
        while (at + FRAME_BYTES < entry->length) {
            const struct frame frame = get_frame(entry, at);

            at += FRAME_BYTES;
            if (frame.length > entry->length - at ||
                (frame.stream != STDOUT_FILENO && frame.stream != STDERR_FILENO))
                return FAIL("the stored result is damaged; --force replaces it");
            const int error = write_all(frame.stream, entry->block + at, frame.length);
            if (error)
                return output_failure(error);
            at += frame.length;
        }
        offset += entry->length;
        if (offset >= entry->size)
            return entry->result.status;
        if (!read_block(entry, offset, sizeof entry->block))
            return FAIL("cannot read the rest of the stored result: %m");
    }
}

static int write_at(int file, const void *data, size_t length, off_t offset)
{
    const ssize_t written = pwrite(file, data, length, offset);

    if (written < 0)
        return -errno;
    return (size_t)written == length ? 0 : -ENOSPC;
}

int entry_write_label(int file, const struct label *label)
{
    return write_at(file, label->bytes, label->length, sizeof(struct entry_header));
}

int entry_read_label(int file, struct label *label)
{
    const ssize_t length =
        pread(file, label->bytes, sizeof label->bytes, sizeof(struct entry_header));

    label->length = (size_t)MAX(length, 0);
    return length < 0 ? -errno : 0;
}

void entry_begin(struct entry *entry, int file, const char *name, const struct label *label)
{
    entry->file = file;
    entry->size = 0;
    memset(&entry->header, 0, sizeof entry->header);
    memcpy(entry->header.magic, MAGIC, sizeof entry->header.magic);
    snprintf(entry->header.name, sizeof entry->header.name, "%s", name);
    set(entry, LABEL_LENGTH, label->length);

    /* Until the end the file's header is blank, so that no part of an entry passes for one. */
    memset(entry->block, 0, sizeof entry->header);
    memcpy(entry->block + sizeof entry->header, label->bytes, label->length);
    entry->length = sizeof entry->header + label->length;
    entry->last_frame = NO_FRAME;
}

/* Writes the block, padded with zeros to `length`, and starts the next. */
static int write_block(struct entry *entry, size_t length)
{
    memset(entry->block + entry->length, 0, length - entry->length);
    entry->size += length;
    entry->length = 0;
    entry->last_frame = NO_FRAME;
    return write_all(entry->file, entry->block, length);
}

int entry_append(struct entry *entry, int stream, const char *data, size_t length)
{
    while (length > 0) {
        struct frame frame = {0};

        if (entry->length + FRAME_BYTES >= sizeof entry->block) {
            const int error = write_block(entry, sizeof entry->block);
            if (error)
                return error;
        }

        /* More of the same stream joins the last frame, to be replayed in one write. */
        if (entry->last_frame != NO_FRAME)
            frame = get_frame(entry, entry->last_frame);
        if (frame.stream != stream) {
            frame = (struct frame){.stream = stream};
            entry->last_frame = entry->length;
            entry->length += FRAME_BYTES;
        }

        const size_t taken = MIN(length, sizeof entry->block - entry->length);
        frame.length += taken;
        set_frame(entry, entry->last_frame, frame);
        memcpy(entry->block + entry->length, data, taken);
        entry->length += taken;
        data += taken;
        length -= taken;
    }
    return 0;
}

static void finish_header(struct entry *entry, const struct result *result)
{
    struct instant now = {0};

    read_boot_id(entry->header.boot_id);
    clock_update(&now);
    set(entry, SIZE, entry->size + entry->length);
    set(entry, STATUS, (uint64_t)result->status);
    set(entry, INPUT_LEVEL, result->input);
    set(entry, INPUT_SIZE, (uint64_t)result->input_file.size);
    set(entry, INPUT_CHANGE_NS, (uint64_t)result->input_file.change_ns);
    set(entry, INPUT_DEVICE, result->input_file.device);
    set(entry, INPUT_INODE, result->input_file.inode);
    set(entry, RUN_NS, (uint64_t)result->run_ns);
    set(entry, LIFETIME_NS, (uint64_t)result->lifetime_ns);
    set(entry, END_WALL_NS, (uint64_t)now.wall_ns);
    set(entry, END_BOOT_NS, (uint64_t)now.boot_ns);
}

int entry_end(struct entry *entry, const struct result *result)
{
    entry->result = *result;
    finish_header(entry, result);

    /* The header goes at the start of the first block, which may have been written already. */
    if (entry->size == 0) {
        memcpy(entry->block, &entry->header, sizeof entry->header);
    } else {
        const int error = write_at(entry->file, &entry->header, sizeof entry->header, 0);
        if (error)
            return error;
    }
    return write_block(entry, entry->length);
}
