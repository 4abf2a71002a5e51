/*
 * Replies that report a change. Almost always they go at once, but they wait if the kernel's leases
 * must run out first, if the thread that saves must catch up, or for a commit. Errors are negative
 * errnos.
 */
#pragma once

#include "fs/libfuse.h"

/*
 * -EAGAIN means that the request's turn is over, or that it must wait for the disk, so for that
 * both have it served again. Otherwise reply_error never waits; reply_status, which takes 0 too,
 * may.
 */
void reply_error(fuse_req_t request, int error);
void reply_status(fuse_req_t request, int error);

void reply_opened(fuse_req_t request, const struct fuse_file_info *file);
void reply_changed(fuse_req_t request, const struct node *node);

/* For a request that made a name, and opened `file` unless that is null. References the node. */
void reply_made(fuse_req_t request, struct node *node, const struct fuse_entry_param *entry,
                const struct fuse_file_info *file);

/* These wait for a ticket from writer_ask too, unless it is 0, and fail if the commit did. */
void reply_written(fuse_req_t request, size_t length, uint64_t ticket);
void reply_saved(fuse_req_t request, uint64_t ticket);

/* Sends part of a file or a symbolic link: at once, or from a worker if the disk must read it. */
void reply_contents(fuse_req_t request, const struct node *node, uint64_t offset, size_t length);
