#include "fs/reply.h"

#include "fs/fs.h"

enum reply_kind {
    REPLY_STATUS,
    REPLY_OPENED,
    REPLY_WRITTEN,
    REPLY_CHANGED,
    REPLY_NAMED,
    REPLY_CREATED,
};

struct reply {
    fuse_req_t request;
    enum reply_kind kind;
    int error;
    size_t written;
    struct fuse_file_info file;
    struct fuse_entry_param entry;

    int64_t leases_end_ns;
    int64_t paced_until_ns; /* see writer_pace; the round's end cuts it short */
    uint64_t ticket;        /* see writer_ask; or 0 */
};

/* The kernel keeps no reference to a node from a reply that did not reach it. */
static void send_name(const struct reply *reply)
{
    struct store *store = fs_of(reply->request)->store; /* The reply frees the request. */
    const int error = reply->kind == REPLY_CREATED
                          ? fuse_reply_create(reply->request, &reply->entry, &reply->file)
                          : fuse_reply_entry(reply->request, &reply->entry);
    if (error)
        store_forget(store, reply->entry.ino, 1);
}

static void send_reply(const struct reply *reply)
{
    if (reply->error || reply->kind == REPLY_STATUS)
        fuse_reply_err(reply->request, -reply->error);
    else if (reply->kind == REPLY_OPENED)
        fuse_reply_open(reply->request, &reply->file);
    else if (reply->kind == REPLY_CHANGED)
        fuse_reply_attr(reply->request, &reply->entry.attr, reply->entry.attr_timeout);
    else if (reply->kind == REPLY_WRITTEN)
        fuse_reply_write(reply->request, reply->written);
    else
        send_name(reply);
}

/* Maps a commit's error to one that callers of fsync expect. */
static int sync_error(int error)
{
    return error == 0 || error == -ENOSPC || error == -EDQUOT ? error : -EIO;
}

/*
 * For a reply that request_delay could not keep. It sleeps until the leases have ended, because
 * stalling the mount is better than letting the kernel's cache show a dead key.
 */
static void sleep_and_send(struct reply *reply)
{
    const struct timespec due = time_to_timespec(reply->leases_end_ns);

    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &due, NULL) == EINTR)
        continue;
    if (reply->ticket)
        reply->error = -ENOMEM;
    send_reply(reply);
}

static void send_when_due(fuse_req_t request, const void *context)
{
    const struct fs *fs = fs_of(request);
    struct reply reply = *(const struct reply *)context;

    if (reply.ticket && writer_has_served(fs, reply.ticket, &reply.error)) {
        reply.error = sync_error(reply.error);
        reply.ticket = 0;
    }
    const int64_t paced_until_ns = writer_is_in_round(fs) ? reply.paced_until_ns : 0;
    const int64_t due_ns = reply.ticket ? NEVER : MAX(reply.leases_end_ns, paced_until_ns);
    if (due_ns <= fs->now.boot_ns) {
        send_reply(&reply);
        return;
    }
    /* A lease starts when the reply arrives, so one that was worked out earlier would end late. */
    reply.entry.attr_timeout = reply.entry.entry_timeout = 0;
    if (!request_delay(request, writer_channel(fs), due_ns, send_when_due, &reply, sizeof reply))
        sleep_and_send(&reply);
}

static void reply_in_time(struct reply reply)
{
    struct fs *fs = fs_of(reply.request);
    /* An open changes nothing that a round must wait for, unless it truncates. */
    const bool is_paced = reply.kind != REPLY_OPENED || reply.file.flags & O_TRUNC;

    reply.leases_end_ns = request_state(fs)->reply_after_ns;
    reply.paced_until_ns = is_paced ? writer_pace(fs) : 0;
    send_when_due(reply.request, &reply);
}

static void serve_later(fuse_req_t request)
{
    if (disk_is_awaited(fs_of(request)->store))
        workers_await(request);
    else
        request_yield(request);
}

void reply_error(fuse_req_t request, int error)
{
    if (error == -EAGAIN)
        serve_later(request);
    else
        fuse_reply_err(request, -error);
}

void reply_status(fuse_req_t request, int error)
{
    if (error == -EAGAIN)
        serve_later(request);
    else
        reply_in_time((struct reply){.request = request, .error = error});
}

void reply_opened(fuse_req_t request, const struct fuse_file_info *file)
{
    reply_in_time((struct reply){.request = request, .kind = REPLY_OPENED, .file = *file});
}

void reply_changed(fuse_req_t request, const struct node *node)
{
    reply_in_time((struct reply){
        .request = request, .kind = REPLY_CHANGED, .entry = lease_entry(fs_of(request), node)});
}

void reply_made(fuse_req_t request, struct node *node, const struct fuse_entry_param *entry,
                const struct fuse_file_info *file)
{
    struct reply reply = {.request = request, .kind = REPLY_NAMED, .entry = *entry};

    if (file) {
        reply.kind = REPLY_CREATED;
        reply.file = *file;
    }
    store_reference(node, entry->entry_timeout > 0);
    request_state(fs_of(request))->reply_after_ns = 0; /* A new name has no lease to outwait. */
    reply_in_time(reply);
}

void reply_written(fuse_req_t request, size_t length, uint64_t ticket)
{
    reply_in_time((struct reply){
        .request = request, .kind = REPLY_WRITTEN, .written = length, .ticket = ticket});
}

void reply_saved(fuse_req_t request, uint64_t ticket)
{
    reply_in_time((struct reply){.request = request, .ticket = ticket});
}

static void send_parts(void *request, const struct iovec *parts, int count)
{
    fuse_reply_iov(request, parts, count);
}

void reply_contents(fuse_req_t request, const struct node *node, uint64_t offset, size_t length)
{
    int error = store_read(node, offset, length, send_parts, request);

    if (error == -EAGAIN)
        error = disk_read_later(node, offset, length, request);
    if (error)
        fuse_reply_err(request, -error);
}
