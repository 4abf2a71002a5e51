/* The INIT exchange, in which the kernel and the daemon agree on what each will do. */
#pragma once

#include "fs/libfuse.h"

void add_init_operations(struct fuse_lowlevel_ops *operations);

/* Answers the kernel's first request. Returns 0, or -1 after a report. */
int init_exchange(struct fs *fs);
