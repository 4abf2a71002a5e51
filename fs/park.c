/*
 * Replies that wait for the kernel's leases to run out. That takes 300 ms at most, and the change
 * has been made, so an interrupt does not cut it short.
 */
#include "fs/fs.h"

struct parked_reply {
    fuse_req_t request;
    int64_t due_ns;
    bool opens;
    int error;
    struct fuse_file_info file;
    struct parked_reply *prev, *next;
};

static void send_reply(const struct parked_reply *reply)
{
    if (reply->opens)
        fuse_reply_open(reply->request, &reply->file);
    else
        fuse_reply_err(reply->request, -reply->error);
}

static void reply_in_time(struct parked_reply reply)
{
    struct fs *fs = fs_of(reply.request);

    reply.due_ns = fs->reply_after_ns;
    if (reply.due_ns > fs->now.boot_ns) {
        struct parked_reply *parked = malloc(sizeof *parked);
        if (parked) {
            *parked = reply;
            DL_APPEND(fs->parked, parked);
            return;
        }
        /* Out of memory: stalling the mount is better than showing a dead key. */
        const struct timespec due = time_to_timespec(reply.due_ns);
        while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &due, NULL) == EINTR)
            continue;
    }
    send_reply(&reply);
}

void reply_status(fuse_req_t request, int error)
{
    reply_in_time((struct parked_reply){.request = request, .error = error});
}

void reply_opened(fuse_req_t request, const struct fuse_file_info *file)
{
    reply_in_time((struct parked_reply){.request = request, .opens = true, .file = *file});
}

int64_t park_release(struct fs *fs, int64_t now_ns)
{
    int64_t next_due_ns = NEVER;
    struct parked_reply *parked;
    struct parked_reply *next;

    DL_FOREACH_SAFE (fs->parked, parked, next) {
        if (parked->due_ns > now_ns) {
            next_due_ns = MIN(next_due_ns, parked->due_ns);
            continue;
        }
        send_reply(parked);
        DL_DELETE(fs->parked, parked);
        free(parked);
    }
    return next_due_ns;
}
