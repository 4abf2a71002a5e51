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
};

struct parked_reply {
    fuse_req_t request;
    enum reply_kind kind;
    int error;
    union {
        size_t written;
        struct fuse_file_info file;
        struct fuse_entry_param entry;
    };

    int64_t leases_end_ns;
    int64_t paced_until_ns; /* or until the writer's round ends */
    uint64_t ticket;        /* see writer_ask; or 0 */
    struct parked_reply *prev, *next;
};

static void send_reply(const struct parked_reply *reply)
{
    if (reply->error || reply->kind == REPLY_STATUS)
        fuse_reply_err(reply->request, -reply->error);
    else if (reply->kind == REPLY_OPENED)
        fuse_reply_open(reply->request, &reply->file);
    else if (reply->kind == REPLY_CHANGED)
        fuse_reply_attr(reply->request, &reply->entry.attr, reply->entry.attr_timeout);
    else
        fuse_reply_write(reply->request, reply->written);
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

static void reply_in_time(struct parked_reply reply)
{
    struct fs *fs = fs_of(reply.request);

    reply.leases_end_ns = fs->reply_after_ns;
    reply.paced_until_ns = reply.kind == REPLY_OPENED ? 0 : writer_pace(fs);
    if (due_time(fs, &reply) <= fs->now.boot_ns) {
        send_reply(&reply);
        return;
    }
    if (reply.kind == REPLY_CHANGED)
        reply.entry.attr_timeout = 0; /* A lease that started late would end late. */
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

void reply_written(fuse_req_t request, size_t length, uint64_t ticket)
{
    reply_in_time((struct parked_reply){
        .request = request, .kind = REPLY_WRITTEN, .written = length, .ticket = ticket});
}

void reply_saved(fuse_req_t request, uint64_t ticket)
{
    reply_in_time((struct parked_reply){.request = request, .ticket = ticket});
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
