/*
 * Beyond what libfuse asks for by itself, we want three things:
 *
 * - To clear set-ID bits ourselves. Left to the kernel, that costs a GETXATTR before every write
 *   and truncation.
 * - That a handle which bypasses the page cache may still be mapped (Linux 6.6).
 * - That a long listing does not delay lookups in its directory. libfuse up to 3.18 accepts this
 * flag but does not pass it on, so it is set only where the reply is patched anyway.
 */
#include "fs/kernel/init.h"

#include <linux/fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

/* The defaults of libfuse that we keep. Others, such as io_uring, may bypass our loop and lock. */
#define SAFE_DEFAULTS                                                                              \
    (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_IOCTL_DIR |     \
     FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_PARALLEL_DIROPS)

#define LIBFUSE_CAN_ASK (FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17))

static void op_init(void *context, struct fuse_conn_info *connection)
{
    struct fs *fs = context;

    connection->want &= SAFE_DEFAULTS;
#if LIBFUSE_CAN_ASK
    connection->want |=
        connection->capable & (FUSE_CAP_HANDLE_KILLPRIV_V2 | FUSE_CAP_DIRECT_IO_ALLOW_MMAP);
    if (connection->want & FUSE_CAP_DIRECT_IO_ALLOW_MMAP)
        page_cache_allow_bypass(fs);
#endif
    connection->max_write = MIN(connection->max_write, LARGEST_TRANSFER);
    connection->max_background = requests_most_background(fs);
    connection->congestion_threshold = connection->max_background * 3 / 4;
}

void add_init_operations(struct fuse_lowlevel_ops *operations)
{
    operations->init = op_init;
}

#if LIBFUSE_CAN_ASK

static int answer(struct fs *fs, const struct fuse_buf *message)
{
    fuse_session_process_buf(fs->session, message);
    return fuse_session_exited(fs->session) ? report("libfuse and the kernel found no terms") : 0;
}

#else

/*
 * An older libfuse cannot ask for these flags. So its descriptor is swapped for a memory file while
 * it replies, and we add the flags to that reply and send it ourselves.
 */

/* Older headers lack the second word of flags, so the messages are treated as arrays of words. */
enum {
    FLAGS = 3,
    MORE_OFFERED_FLAGS = 4,
    MORE_REPLY_FLAGS = 8,
};

#define HAS_MORE_FLAGS (UINT32_C(1) << 30) /* FUSE_INIT_EXT */
#define MAPS_DIRECT_IO (UINT32_C(1) << 4)  /* FUSE_DIRECT_IO_ALLOW_MMAP, in the second word */

/* Returns the length of what libfuse would have sent, or -1. */
static ssize_t draft_reply(const struct fs *fs, const struct fuse_buf *message, void *reply,
                           size_t capacity)
{
    const int device = fuse_session_fd(fs->session);
    const int saved_device = fcntl(device, F_DUPFD_CLOEXEC, 0);
    const int draft = memfd_create("reply", MFD_CLOEXEC);
    ssize_t length = -1;

    if (saved_device >= 0 && draft >= 0 && dup3(draft, device, O_CLOEXEC) >= 0) {
        fuse_session_process_buf(fs->session, message);
        if (dup3(saved_device, device, O_CLOEXEC) >= 0)
            length = pread(draft, reply, capacity, 0);
    }
    close(draft);
    close(saved_device);
    return length;
}

static int answer(struct fs *fs, const struct fuse_buf *message)
{
    struct {
        struct fuse_out_header header;
        uint32_t terms[64];
    } reply = {0};
    const uint32_t *offer = (const uint32_t *)((const struct fuse_in_header *)message->mem + 1);
    const ssize_t length = draft_reply(fs, message, &reply, sizeof reply);

    reply.terms[FLAGS] |=
        offer[FLAGS] & (FUSE_HANDLE_KILLPRIV_V2 | FUSE_PARALLEL_DIROPS | HAS_MORE_FLAGS);
    if (offer[FLAGS] & HAS_MORE_FLAGS && offer[MORE_OFFERED_FLAGS] & MAPS_DIRECT_IO) {
        reply.terms[MORE_REPLY_FLAGS] |= MAPS_DIRECT_IO;
        page_cache_allow_bypass(fs);
    }
    if (length <= 0 || write(fuse_session_fd(fs->session), &reply, (size_t)length) != length)
        return report("cannot answer the kernel: %m");
    return reply.header.error ? report("libfuse and the kernel found no terms") : 0;
}

#endif

int init_exchange(struct fs *fs)
{
    struct fuse_buf message;

    if (device_receive(fs, &message) <= 0)
        return report("the kernel did not open the mount");
    return answer(fs, &message);
}
