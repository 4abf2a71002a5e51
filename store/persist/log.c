/*
 * Noticing commits that SQLite is about to drop. It replays its log up to the first frame whose
 * checksum is wrong, takes the rest for a write that a crash cut off, and says nothing. A commit is
 * on the disk before the next begins, so a crash explains the loss of one commit, but not of two.
 *
 * The layout is that of "The Write-Ahead Log" in SQLite's file format. Numbers are big-endian.
 */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "store/persist/internal.h"
#include "store/persist/persist.h"

/* The lowest bit of the magic number gives the byte order of the words that are summed. */
#define SUMS_BIG_ENDIAN 1

struct log_header {
    uint32_t magic, version, page_bytes, checkpoints;
    uint32_t salts[2];
    uint32_t sums[2];
};

struct frame {
    uint32_t page_number;
    uint32_t pages_at_commit; /* or 0 if it is not the last frame of a commit */
    uint32_t salts[2];        /* Unless they are the header's, it is left from an earlier log. */
    uint32_t sums[2];         /* of the log so far */
    uint32_t page[PAGE_BYTES / sizeof(uint32_t)];
};

struct checksum {
    bool is_big_endian;
    uint32_t sums[2];
};

static void add_words(struct checksum *checksum, const void *data, size_t length)
{
    uint32_t *sums = checksum->sums;

    for (const char *next = data; next < (const char *)data + length; next += sizeof(uint32_t[2])) {
        uint32_t words[2];

        memcpy(words, next, sizeof words);
        sums[0] += (checksum->is_big_endian ? be32toh(words[0]) : le32toh(words[0])) + sums[1];
        sums[1] += (checksum->is_big_endian ? be32toh(words[1]) : le32toh(words[1])) + sums[0];
    }
}

static bool matches(const struct checksum *checksum, const uint32_t stored[static 2])
{
    return checksum->sums[0] == be32toh(stored[0]) && checksum->sums[1] == be32toh(stored[1]);
}

static enum log_state read_log(FILE *log)
{
    struct log_header header;
    struct frame frame;
    bool is_broken = false;
    int lost_commits = 0;

    if (fread(&header, sizeof header, 1, log) != 1)
        return LOG_WHOLE;
    struct checksum checksum = {.is_big_endian = be32toh(header.magic) & SUMS_BIG_ENDIAN};
    add_words(&checksum, &header, offsetof(struct log_header, sums));
    /* The header is on the disk before any frame is written. */
    if (!matches(&checksum, header.sums))
        return fgetc(log) == EOF ? LOG_WHOLE : LOG_DAMAGED;

    while (fread(&frame, sizeof frame, 1, log) == 1) {
        const bool is_current = memcmp(frame.salts, header.salts, sizeof header.salts) == 0;

        add_words(&checksum, &frame, offsetof(struct frame, salts));
        add_words(&checksum, frame.page, sizeof frame.page);
        is_broken |= !is_current || !matches(&checksum, frame.sums);
        lost_commits += is_broken && is_current && frame.pages_at_commit;
    }
    if (lost_commits > 1)
        return LOG_DAMAGED;
    return lost_commits == 1 ? LOG_TORN : LOG_WHOLE;
}

int log_inspect(struct persist *persist)
{
    char buffer[BUFSIZ]; /* Values pass through it, and the stack is wiped after a load. */
    FILE *log = fopen(database_log_path(persist), "re");

    if (!log)
        return -errno;
    int error = setvbuf(log, buffer, _IOFBF, sizeof buffer) == 0 ? 0 : -EIO;
    if (!error)
        persist->log_state = read_log(log);
    if (ferror(log))
        error = -EIO;
    (void)fclose(log); /* Nothing was written. */
    return error;
}

const char *persist_explain_loss(const struct persist *persist)
{
    switch (persist->log_state) {
    case LOG_DAMAGED:
        return "its log is damaged, so the latest changes are lost, even those that were synced";
    case LOG_TORN:
        return "its log ends in a commit that is damaged or was cut off, whose changes are lost";
    default:
        return NULL;
    }
}
