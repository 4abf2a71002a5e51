/*
 * Replies that wait: for the kernel's leases to run out, for the writer to catch up, or for a
 * commit. The change has been made, so as on a disk an interrupt does not cut the wait short.
 */
#include "fs/fs.h"

enum reply_kind {
    REPLY_STATUS,
    REPLY_OPENED,
    REPLY_WRITTEN,
    REPLY_CHANGED,
    REPLY_NAMED,
    REPLY_CREATED,
};

struct parked_reply {
    fuse_req_t request;
    enum reply_kind kind;
    int error;
    size_t written;
    struct fuse_file_info file;
    struct fuse_entry_param entry;

    int64_t leases_end_ns;
    int64_t paced_until_ns; /* or until the writer's round ends */
    uint64_t ticket;        /* see writer_ask; or 0 */
    struct parked_reply *prev, *next;
};

/* The kernel keeps no reference to a node from a reply that did not reach it. */
static void send_name(const struct parked_reply *reply)
{
    struct store *store = fs_of(reply->request)->store; /* The reply frees the request. */
    const int error = reply->kind == REPLY_CREATED
                          ? fuse_reply_create(reply->request, &reply->entry, &reply->file)
                          : fuse_reply_entry(reply->request, &reply->entry);
    if (error)
        store_forget(store, reply->entry.ino, 1);
}

static void send_reply(const struct parked_reply *reply)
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

static int64_t due_time(const struct fs *fs, const struct parked_reply *reply)
{
    if (reply->ticket > fs->writer.tickets_served)
        return NEVER;
    return MAX(reply->leases_end_ns,
               fs->writer.round_start_ns == NEVER ? 0 : reply->paced_until_ns);
}

/* Out of memory: stalling the mount is better than showing a dead key. */
static void reply_without_parking(struct parked_reply *reply)
{
    const struct timespec due = time_to_timespec(reply->leases_end_ns);

    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &due, NULL) == EINTR)
        continue;
    reply->error = reply->ticket ? -ENOMEM : reply->error;
    send_reply(reply);
}

/* An open changes nothing that a round must wait for, unless it truncates. */
static bool is_paced(const struct parked_reply *reply)
{
    return reply->kind != REPLY_OPENED || reply->file.flags & O_TRUNC;
}

static void reply_in_time(struct parked_reply reply)
{
    struct fs *fs = fs_of(reply.request);

    reply.leases_end_ns = fs->reply_after_ns;
    reply.paced_until_ns = is_paced(&reply) ? writer_pace(fs) : 0;
    if (due_time(fs, &reply) <= fs->now.boot_ns) {
        send_reply(&reply);
        return;
    }
    /* A lease that started late would end late. */
    reply.entry.attr_timeout = reply.entry.entry_timeout = 0;
    struct parked_reply *parked = malloc(sizeof *parked);
    if (!parked) {
        reply_without_parking(&reply);
        return;
    }
    *parked = reply;
    DL_APPEND(fs->parked, parked);
}

void reply_status(fuse_req_t request, int error)
{
    if (error == -EAGAIN)
        request_yield(request);
    else
        reply_in_time((struct parked_reply){.request = request, .error = error});
}

void reply_opened(fuse_req_t request, const struct fuse_file_info *file)
{
    reply_in_time((struct parked_reply){.request = request, .kind = REPLY_OPENED, .file = *file});
}

void reply_changed(fuse_req_t request, const struct node *node)
{
    reply_in_time((struct parked_reply){
        .request = request, .kind = REPLY_CHANGED, .entry = lease_entry(fs_of(request), node)});
}

void reply_made(fuse_req_t request, struct node *node, const struct fuse_entry_param *entry,
                const struct fuse_file_info *file)
{
    struct parked_reply reply = {.request = request, .kind = REPLY_NAMED, .entry = *entry};

    if (file) {
        reply.kind = REPLY_CREATED;
        reply.file = *file;
    }
    store_reference(node, entry->entry_timeout > 0);
    fs_of(request)->reply_after_ns = 0; /* A new name waits only for the writer. */
    reply_in_time(reply);
}

void reply_written(fuse_req_t request, size_t length, uint64_t ticket)
{
    reply_in_time((struct parked_reply){
        .request = request, .kind = REPLY_WRITTEN, .written = length, .ticket = ticket});
}

void reply_saved(fuse_req_t request, uint64_t ticket)
{
    reply_in_time((struct parked_reply){.request = request, .ticket = ticket});
}

static void send_parts(void *request, const struct iovec *parts, int count)
{
    fuse_reply_iov(request, parts, count);
}

void reply_contents(fuse_req_t request, const struct node *node, uint64_t offset, size_t length)
{
    store_read(node, offset, length, send_parts, request);
}

/* The errors that fsync is known to give. */
static int sync_error(int error)
{
    return error == 0 || error == -ENOSPC || error == -EDQUOT ? error : -EIO;
}

int64_t park_release(struct fs *fs, int64_t now_ns)
{
    int64_t next_due_ns = NEVER;
    struct parked_reply *parked;
    struct parked_reply *next;

    DL_FOREACH_SAFE (fs->parked, parked, next) {
        if (parked->ticket && parked->ticket <= fs->writer.tickets_served) {
            parked->error = sync_error(fs->writer.save_error);
            parked->ticket = 0;
        }
        const int64_t due_ns = due_time(fs, parked);
        if (due_ns > now_ns) {
            next_due_ns = MIN(next_due_ns, due_ns);
            continue;
        }
        send_reply(parked);
        DL_DELETE(fs->parked, parked);
        free(parked);
    }
    return next_due_ns;
}
