/*
 * Clearing set-ID bits when a file changes.
 *
 * Left to the kernel, that costs a GETXATTR before every write and truncation: half the round trips
 * of `echo > key`. If we promise to do it, the kernel asks once. libfuse before 3.17 can neither
 * make the promise nor pass on the flags that come with it, so both are done on the raw messages.
 */
#include <linux/fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fs/fs.h"
#include "fs/report.h"

static const void *arguments_of(const struct fs *fs)
{
    return (const struct fuse_in_header *)fs->request.mem + 1;
}

static uint32_t opcode_of(const struct fs *fs)
{
    return ((const struct fuse_in_header *)fs->request.mem)->opcode;
}

int privileges_negotiate(struct fs *fs)
{
    const struct fuse_init_in *offer = arguments_of(fs);
    const int device = fuse_session_fd(fs->session);
    const int saved_device = fcntl(device, F_DUPFD_CLOEXEC, 0);
    const int draft = memfd_create("reply", MFD_CLOEXEC);
    struct {
        struct fuse_out_header header;
        struct fuse_init_out terms;
    } reply = {0};
    ssize_t length = -1;

    /* libfuse writes its reply to a file, and we add one flag on the way to the kernel. */
    if (saved_device >= 0 && draft >= 0 && dup3(draft, device, O_CLOEXEC) >= 0) {
        const uint32_t promise = offer->flags & FUSE_HANDLE_KILLPRIV_V2;

        fuse_session_process_buf(fs->session, &fs->request);
        if (dup3(saved_device, device, O_CLOEXEC) >= 0)
            length = pread(draft, &reply, sizeof reply, 0);
        reply.terms.flags |= promise;
    }
    const bool is_sent = length > 0 && write(device, &reply, (size_t)length) == length;
    const int result = is_sent ? 0 : report("cannot answer the kernel's greeting: %m");

    close(draft);
    close(saved_device);
    return result;
}

static bool kernel_asks(const struct fs *fs)
{
    const void *arguments = arguments_of(fs);

    switch (opcode_of(fs)) {
    case FUSE_WRITE:
        return ((const struct fuse_write_in *)arguments)->write_flags & FUSE_WRITE_KILL_SUIDGID;
    case FUSE_OPEN:
        return ((const struct fuse_open_in *)arguments)->open_flags & FUSE_OPEN_KILL_SUIDGID;
    case FUSE_SETATTR: {
        /* fallocate and chown(-1, -1) ask with a change of nothing. */
        const uint32_t fields = ((const struct fuse_setattr_in *)arguments)->valid;
        return fields & FATTR_KILL_SUIDGID || (fields & ~(uint32_t)FATTR_FH) == 0;
    }
    default:
        return false;
    }
}

void privileges_drop(struct fs *fs, struct node *node)
{
    const mode_t privileges = node->mode & (S_ISUID | (node->mode & S_IXGRP ? S_ISGID : 0));
    const mode_t mode = node->mode & ~privileges;

    if (privileges && !S_ISDIR(node->mode) && kernel_asks(fs) &&
        store_change(fs->store, node, &(struct metadata_change){.mode = &mode}) == 0 &&
        opcode_of(fs) != FUSE_SETATTR)
        lease_revoke_attributes(fs, node);
}
