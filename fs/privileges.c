/*
 * Clearing set-ID bits when a file changes. libfuse before 3.17 does not pass on the flags that ask
 * for it, so they are read from the raw request.
 */
#include <linux/fuse.h>

#include "fs/fs.h"

static bool is_called_for(const struct fuse_in_header *request, const struct node *node)
{
    const void *arguments = request + 1;

    switch (request->opcode) {
    case FUSE_WRITE:
        return ((const struct fuse_write_in *)arguments)->write_flags & FUSE_WRITE_KILL_SUIDGID;
    case FUSE_OPEN:
        return ((const struct fuse_open_in *)arguments)->open_flags & FUSE_OPEN_KILL_SUIDGID;
    case FUSE_FALLOCATE:
        return request->uid != 0;
    case FUSE_SETATTR: {
        /* chown(-1, -1) arrives as a change of nothing, and with no permission checked. */
        const uint32_t fields = ((const struct fuse_setattr_in *)arguments)->valid;
        return fields & FATTR_KILL_SUIDGID ||
               (fields == 0 && (request->uid == node->uid || request->uid == 0));
    }
    default:
        return false;
    }
}

void privileges_drop(struct fs *fs, struct node *node)
{
    const struct fuse_in_header *request = fs->request.mem;
    const mode_t privileges = node->mode & (S_ISUID | (node->mode & S_IXGRP ? S_ISGID : 0));
    const mode_t mode = node->mode & ~privileges;

    if (privileges && !S_ISDIR(node->mode) && is_called_for(request, node) &&
        store_change(fs->store, node, &(struct metadata_change){.mode = &mode}) == 0 &&
        request->opcode != FUSE_SETATTR)
        lease_revoke_attributes(fs, node);
}
