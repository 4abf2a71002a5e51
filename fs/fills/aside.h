/*
 * Overlapping redirects. The first writes to the file itself. Each later one writes aside, to a
 * node without a name, and when it closes the two nodes swap their values. If the first is still
 * going, it carries on aside with what it has written. So the file has a whole value after each
 * close, and the last to close wins.
 */
#pragma once

#include "fs/fills/handle.h"

/* Lets the RELEASE wait, and returns true, if the swap would change a value under its readers. */
bool aside_delay_close(fuse_req_t request, struct handle *handle);

/* For a handle that writes aside: makes its value the file's, unless it was cut off. */
void aside_close(struct fs *fs, struct handle *handle);

/* The same in mid-fill, for a writer that turns out to be a log. It goes on in the file itself. */
void aside_surface(struct fs *fs, struct handle *handle);

/*
 * For an open, before its handle is added, of a file that has had a value aside. The kernel took
 * that writer's truncation and writes for the file's own, so it must forget the size and the pages
 * that it has.
 */
void aside_distrust_cache(const struct fs *fs, struct open_file *file, bool goes_aside,
                          struct fuse_file_info *info);
