/* The handlers of the kernel's requests, by family. Each replies once, or lets its request wait. */
#pragma once

#include "fs/libfuse.h"

void add_name_operations(struct fuse_lowlevel_ops *operations);
void add_file_operations(struct fuse_lowlevel_ops *operations);
void add_listing_operations(struct fuse_lowlevel_ops *operations);
void add_metadata_operations(struct fuse_lowlevel_ops *operations);
