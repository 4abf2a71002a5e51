/*
 * Clearing set-ID bits when a file changes. libfuse before 3.17 does not pass on the flags that ask
 * for it, and may erase them, so they are read from the raw request before it sees that.
 */
#include <linux/fuse.h>

#include "fs/fs.h"

enum privilege_rule privileges_rule(const void *message)
{
    const struct fuse_in_header *request = message;
    const void *arguments = request + 1;
    bool drops = false;

    if (request->opcode == FUSE_WRITE) {
        drops = ((const struct fuse_write_in *)arguments)->write_flags & FUSE_WRITE_KILL_SUIDGID;
    } else if (request->opcode == FUSE_OPEN) {
        drops = ((const struct fuse_open_in *)arguments)->open_flags & FUSE_OPEN_KILL_SUIDGID;
    } else if (request->opcode == FUSE_CREATE) { /* which may find a key that was just revived */
        const struct fuse_create_in *create = arguments;
        drops = create->open_flags & FUSE_OPEN_KILL_SUIDGID;
    } else if (request->opcode == FUSE_FALLOCATE) {
        drops = request->uid != 0;
    } else if (request->opcode == FUSE_SETATTR) {
        /* chown(-1, -1) arrives as a change of nothing, and with no permission checked. */
        const uint32_t fields = ((const struct fuse_setattr_in *)arguments)->valid;
        if (fields == 0)
            return PRIVILEGES_OWNER_DROPS;
        drops = fields & FATTR_KILL_SUIDGID;
    }
    return drops ? PRIVILEGES_DROP : PRIVILEGES_STAY;
}

void privileges_drop(fuse_req_t request, struct node *node)
{
    struct fs *fs = fs_of(request);
    const uid_t caller = fuse_req_ctx(request)->uid;
    const mode_t privileges = node->mode & (S_ISUID | (node->mode & S_IXGRP ? S_ISGID : 0));
    const mode_t mode = node->mode & ~privileges;

    if (!privileges || S_ISDIR(node->mode) || fs->privilege_rule == PRIVILEGES_STAY ||
        (fs->privilege_rule == PRIVILEGES_OWNER_DROPS && caller != node->uid && caller != 0))
        return;
    if (store_change(fs->store, node, &(struct metadata_change){.mode = &mode}) == 0)
        lease_revoke_attributes(fs, node);
}
