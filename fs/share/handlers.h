/*
 * The handlers of a share= mount, by family. Each brings the copies that it needs up to date, or
 * has the server make its change, and then mostly passes the request to the ordinary handler. What
 * is in .ttlfs or among a user's run results goes straight there.
 */
#pragma once

#include "fs/libfuse.h"

void wrap_name_operations(struct fuse_lowlevel_ops *operations);
void wrap_file_operations(struct fuse_lowlevel_ops *operations);
void wrap_listing_operations(struct fuse_lowlevel_ops *operations);
void wrap_rmdir_operation(struct fuse_lowlevel_ops *operations);
void wrap_metadata_operations(struct fuse_lowlevel_ops *operations);
void wrap_ioctl_operation(struct fuse_lowlevel_ops *operations);

/* Frees the listings that are left, since an unmount can overtake a RELEASEDIR. */
void listings_free(struct fs *fs);
