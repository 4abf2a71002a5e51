/*
 * Clearing set-ID bits when a file changes. libfuse before 3.17 does not pass on the flags that ask
 * for it, so they are read from the raw request.
 */
#include <linux/fuse.h>

#include "fs/fs.h"

static const void *arguments_of(const struct fs *fs)
{
    return (const struct fuse_in_header *)fs->request.mem + 1;
}

static uint32_t opcode_of(const struct fs *fs)
{
    return ((const struct fuse_in_header *)fs->request.mem)->opcode;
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
