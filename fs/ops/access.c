#include "fs/ops/access.h"

#include <unistd.h>

#include "fs/fs.h"

#define MOST_GROUPS 1024

bool access_is_in_group(fuse_req_t request, gid_t group)
{
    gid_t groups[MOST_GROUPS];

    if (fuse_req_ctx(request)->gid == group)
        return true;
    const int count = fuse_req_getgroups(request, MOST_GROUPS, groups);
    for (int i = 0; i < MIN(count, MOST_GROUPS); i++) {
        if (groups[i] == group)
            return true;
    }
    return false;
}

bool access_is_owner(fuse_req_t request)
{
    const uid_t caller = fuse_req_ctx(request)->uid;

    return caller == 0 || caller == getuid();
}

static bool has_rights(fuse_req_t request, const struct node *node, mode_t rights)
{
    const bool owner_has = (node_mode(node) >> 6 & rights) == rights;
    const bool group_has = (node_mode(node) >> 3 & rights) == rights;
    const bool others_have = (node_mode(node) & rights) == rights;

    if (fuse_req_ctx(request)->uid == node_uid(node))
        return owner_has;

    /* The caller's groups are read from /proc, so that is done only if they make a difference. */
    return group_has != others_have && access_is_in_group(request, node_gid(node)) ? group_has
                                                                                   : others_have;
}

bool access_permits(fuse_req_t request, const struct node *directory, mode_t rights,
                    mode_t rights_above)
{
    if (access_is_owner(request))
        return true;
    for (; directory; directory = node_parent(directory), rights = rights_above) {
        if (!has_rights(request, directory, rights))
            return false;
    }
    return true;
}
