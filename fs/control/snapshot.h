/* What one open of a control file reads. It is made at the open, so that all its reads agree. */
#pragma once

#include <stdio.h>

#include "fs/libfuse.h"

struct snapshots {
    struct snapshot *open;
};

typedef void snapshot_printer(fuse_req_t request, const struct node *node, FILE *out);

/* Returns null if memory ran out. */
struct snapshot *snapshot_new(fuse_req_t request, const struct node *node, snapshot_printer *print);
void snapshot_free(struct fs *fs, struct snapshot *snapshot);

/* Replies with that part of the text. */
void snapshot_read(fuse_req_t request, const struct snapshot *snapshot, size_t size, off_t offset);

/* Frees those that are left, since an unmount can overtake a RELEASE. */
void snapshots_free(struct fs *fs);
