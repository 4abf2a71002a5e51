#include "fs/control/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/text/escape.h"
#include "common/text/parse.h"
#include "fs/fs.h"

#define BUFFER_BYTES (4 << 20)

struct event_reader {
    bool has_waiting_reads;
    struct fuse_pollhandle *poller; /* owned */
    bool has_ended;
    uint64_t lost;
    size_t start, end; /* of what is unread; the rest of the buffer is kept wiped */
    struct event_reader *prev, *next;
    char buffer[];
};

struct event_reader *events_open(struct fs *fs)
{
    struct event_reader *reader = malloc(sizeof *reader + BUFFER_BYTES);
    if (!reader)
        return NULL;
    *reader = (struct event_reader){0};
    DL_APPEND(fs->events.readers, reader);
    return reader;
}

static void append(struct event_reader *reader, const char *line, size_t length)
{
    if (reader->start > reader->end - reader->start) {
        memmove(reader->buffer, reader->buffer + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        explicit_bzero(reader->buffer + reader->start, reader->end);
        reader->start = 0;
    }
    if (!line || reader->lost || length > BUFFER_BYTES - reader->end) {
        reader->lost++;
        return;
    }
    memcpy(reader->buffer + reader->end, line, length);
    reader->end += length;
}

/* Returns null if memory ran out. */
static char *format_line(const struct fs *fs, enum cause cause, const struct dentry *dentry,
                         size_t *length)
{
    char *path = store_path(dentry);
    char *line = path ? malloc(2 * TIME_TEXT_SIZE + ESCAPED_SIZE(strlen(path))) : NULL;

    if (line) {
        format_date(fs->now.wall_ns, line);
        char *end = stpcpy(stpcpy(stpcpy(strchr(line, '\0'), " "), cause_names[cause]), " ");
        end += escape_text(path, end);
        *end++ = '\n';
        *length = (size_t)(end - line);
    }
    free_wiped(path);
    return line;
}

void events_publish(const struct fs *fs, enum cause cause, const struct dentry *dentry)
{
    struct event_reader *reader;
    char *line = NULL;
    size_t length = 0;

    DL_FOREACH (fs->events.readers, reader) {
        if (reader->has_ended)
            continue;
        if (!line && !reader->lost)
            line = format_line(fs, cause, dentry, &length);
        append(reader, line, length);
    }
    free_wiped(line);
}

static bool is_readable(const struct event_reader *reader)
{
    return reader->start < reader->end || reader->lost || reader->has_ended;
}

static void reply_lines(fuse_req_t request, struct event_reader *reader, size_t size)
{
    if (reader->start == reader->end && reader->lost) {
        char time[TIME_TEXT_SIZE];

        format_date(fs_of(request)->now.wall_ns, time);
        reader->start = 0;
        reader->end = (size_t)snprintf(reader->buffer, BUFFER_BYTES, "%s lost %" PRIu64 "\n", time,
                                       reader->lost);
        reader->lost = 0;
    }
    size = MIN(size, reader->end - reader->start);
    fuse_reply_buf(request, reader->buffer + reader->start, size);
    explicit_bzero(reader->buffer + reader->start, size);
    reader->start += size;
}

void events_read(fuse_req_t request, struct event_reader *reader, size_t size, bool may_wait)
{
    if (is_readable(reader)) {
        reply_lines(request, reader, size);
    } else if (may_wait) {
        reader->has_waiting_reads = true;
        request_wait(request, (uintptr_t)reader, NEVER);
    } else {
        fuse_reply_err(request, EAGAIN);
    }
}

bool events_poll(struct event_reader *reader, struct fuse_pollhandle *waiter)
{
    if (waiter) {
        if (reader->poller)
            fuse_pollhandle_destroy(reader->poller);
        reader->poller = waiter;
    }
    return is_readable(reader);
}

static void wake(struct fs *fs, struct event_reader *reader)
{
    if (reader->has_waiting_reads)
        requests_wake(fs, (uintptr_t)reader);
    reader->has_waiting_reads = false;
    if (reader->poller) {
        (void)fuse_lowlevel_notify_poll(reader->poller); /* It fails only as the mount goes. */
        fuse_pollhandle_destroy(reader->poller);
        reader->poller = NULL;
    }
}

void events_deliver(struct fs *fs)
{
    for (struct event_reader *reader = fs->events.readers; reader; reader = reader->next) {
        if (is_readable(reader))
            wake(fs, reader);
    }
}

int events_count(const struct fs *fs)
{
    const struct event_reader *reader;
    int count;

    DL_COUNT(fs->events.readers, reader, count);
    return count;
}

int events_end(struct fs *fs)
{
    for (struct event_reader *reader = fs->events.readers; reader; reader = reader->next)
        reader->has_ended = true;
    events_deliver(fs);
    return events_count(fs);
}

void events_close(struct fs *fs, struct event_reader *reader)
{
    if (reader->poller)
        fuse_pollhandle_destroy(reader->poller);
    DL_DELETE(fs->events.readers, reader);
    explicit_bzero(reader->buffer + reader->start, reader->end - reader->start);
    free(reader);
}

void events_free(struct fs *fs)
{
    while (fs->events.readers)
        events_close(fs, fs->events.readers);
}
