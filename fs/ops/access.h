/*
 * What a request's caller may do. The kernel checks the paths that a caller gives, so this is only
 * for the few nodes that a request leads to in another way.
 */
#pragma once

#include "fs/libfuse.h"

/* A caller with more than 1,024 groups may be taken not to be in one of them. */
bool access_is_in_group(fuse_req_t request, gid_t group);

/* Whether the caller is root, or the user whose mount this is. */
bool access_is_owner(fuse_req_t request);

/*
 * Whether the caller has `rights` in a directory, and `rights_above` in each above it. Both are
 * sums of R_OK, W_OK and X_OK.
 */
bool access_permits(fuse_req_t request, const struct node *directory, mode_t rights,
                    mode_t rights_above);
