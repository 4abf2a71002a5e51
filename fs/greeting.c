/*
 * The INIT exchange. Some terms that we want are not passed on by the libfuse that we support, so
 * libfuse writes its reply to a file, and we add them on the way to the kernel:
 *
 * - We clear set-ID bits ourselves. Left to the kernel, that costs a GETXATTR before every write
 *   and truncation.
 * - A handle that bypasses the page cache may still be mapped (Linux 6.6).
 * - A long listing does not hold up lookups in its directory.
 */
#include <linux/fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

/* Of what libfuse turns on by itself, only this is known to be safe with one thread and one lock.
 */
#define WANTED                                                                                     \
    (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_IOCTL_DIR |     \
     FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_PARALLEL_DIROPS)

/* Older headers lack the second word of flags, so the messages are treated as arrays of words. */
enum {
    FLAGS = 3,
    MORE_OFFERED_FLAGS = 4,
    MORE_REPLY_FLAGS = 8,
};

#define HAS_MORE_FLAGS (UINT32_C(1) << 30) /* FUSE_INIT_EXT */
#define MAPS_DIRECT_IO (UINT32_C(1) << 4)  /* FUSE_DIRECT_IO_ALLOW_MMAP, in the second word */

static void op_init(void *context, struct fuse_conn_info *connection)
{
    const struct fs *fs = context;

    connection->want &= WANTED;
    connection->max_write = MIN(connection->max_write, LARGEST_TRANSFER);
    connection->max_background = fs->requests.most_background;
    connection->congestion_threshold = fs->requests.most_background * 3 / 4;
}

void add_greeting_operations(struct fuse_lowlevel_ops *operations)
{
    operations->init = op_init;
}

/* Returns the length of what libfuse would have sent, or -1. */
static ssize_t draft_reply(struct fs *fs, void *reply, size_t capacity)
{
    const int device = fuse_session_fd(fs->session);
    const int saved_device = fcntl(device, F_DUPFD_CLOEXEC, 0);
    const int draft = memfd_create("reply", MFD_CLOEXEC);
    ssize_t length = -1;

    if (saved_device >= 0 && draft >= 0 && dup3(draft, device, O_CLOEXEC) >= 0) {
        fuse_session_process_buf(fs->session, &fs->request);
        if (dup3(saved_device, device, O_CLOEXEC) >= 0)
            length = pread(draft, reply, capacity, 0);
    }
    close(draft);
    close(saved_device);
    return length;
}

int greeting_exchange(struct fs *fs)
{
    struct {
        struct fuse_out_header header;
        uint32_t terms[64];
    } reply = {0};

    requests_begin(&fs->requests);
    if (!(fs->request.mem = malloc(LARGEST_MESSAGE)))
        return report("out of memory");
    if (loop_receive(fs) <= 0)
        return report("the kernel did not open the mount");
    const uint32_t *offer = (const uint32_t *)((struct fuse_in_header *)fs->request.mem + 1);
    const ssize_t length = draft_reply(fs, &reply, sizeof reply);

    reply.terms[FLAGS] |=
        offer[FLAGS] & (FUSE_HANDLE_KILLPRIV_V2 | FUSE_PARALLEL_DIROPS | HAS_MORE_FLAGS);
    fs->kernel_maps_direct_io =
        offer[FLAGS] & HAS_MORE_FLAGS && offer[MORE_OFFERED_FLAGS] & MAPS_DIRECT_IO;
    if (fs->kernel_maps_direct_io)
        reply.terms[MORE_REPLY_FLAGS] |= MAPS_DIRECT_IO;

    if (length <= 0 || write(fuse_session_fd(fs->session), &reply, (size_t)length) != length)
        return report("cannot answer the kernel: %m");
    return reply.header.error ? report("libfuse and the kernel found no terms") : 0;
}
