#include "fs/kernel/device.h"

#include <linux/fuse.h>
#include <unistd.h>

#include "common/report.h"
#include "fs/fs.h"

/* The largest write, and its header. */
#define BUFFER_BYTES (LARGEST_TRANSFER + 4096)

/* What was written may be a secret, but wiping it after each request would slow large writes. */
#define WIPE_DELAY (100 * MILLISECOND)

int device_begin(struct fs *fs)
{
    fs->device.buffer = malloc(BUFFER_BYTES);
    return fs->device.buffer ? 0 : report("out of memory");
}

void device_end(struct fs *fs)
{
    free(fs->device.buffer);
}

int device_receive(struct fs *fs, struct fuse_buf *message)
{
    struct device *device = &fs->device;
    const ssize_t length = read(fuse_session_fd(fs->session), device->buffer, BUFFER_BYTES);

    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    /* An unmount gives ECONNABORTED if it comes while a request is being copied to us. */
    if (length < 0)
        return errno == ECONNABORTED ? -ENODEV : -errno;

    device->unwiped_bytes = MAX(device->unwiped_bytes, (size_t)length);
    *message = (struct fuse_buf){.mem = device->buffer, .size = (size_t)length};
    return message->size < sizeof(struct fuse_in_header) ? -EIO : 1;
}

int64_t device_wipe_due(struct fs *fs)
{
    struct device *device = &fs->device;

    if (device->unwiped_bytes == 0)
        return NEVER;
    if (device->wipe_ns == 0)
        device->wipe_ns = fs->now.boot_ns + WIPE_DELAY;
    if (fs->now.boot_ns < device->wipe_ns)
        return device->wipe_ns;

    explicit_bzero(device->buffer, device->unwiped_bytes);
    device->unwiped_bytes = 0;
    device->wipe_ns = 0;
    return NEVER;
}
