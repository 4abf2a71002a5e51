#include "fs/ops/privileges.h"

#include <linux/fuse.h>

#include "fs/fs.h"
#include "fs/ops/access.h"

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
    const enum privilege_rule rule = request_state(fs)->privilege_rule;
    const uid_t caller = fuse_req_ctx(request)->uid;

    if (!(node_mode(node) & (S_ISUID | S_ISGID)) || S_ISDIR(node_mode(node)) ||
        rule == PRIVILEGES_STAY ||
        (rule == PRIVILEGES_OWNER_DROPS && caller != node_uid(node) && caller != 0))
        return;

    /* Set-GID without the group's right to execute is harmless, and the group may keep it. */
    const bool keeps_group = !(node_mode(node) & S_IXGRP) &&
                             (caller == 0 || access_is_in_group(request, node_gid(node)));
    const mode_t mode = node_mode(node) & ~(mode_t)(S_ISUID | (keeps_group ? 0 : S_ISGID));
    if (mode != node_mode(node) &&
        store_change(fs->store, node, &(struct metadata_change){.mode = &mode}) == 0)
        notify_invalidate_attributes(fs, node);
}
