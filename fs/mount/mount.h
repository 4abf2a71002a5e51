/* Getting onto the mount point, with a one-line reason when that fails, and off it again. */
#pragma once

struct fs;

struct mount {
    int seal_lock; /* see seal_lock; -1 if there is none */
};

/*
 * Finds the mount point, calls `prepare`, makes `fs->session` and mounts it. It and `prepare`
 * return 0, or -1 after a report, having changed nothing.
 */
int mount_begin(struct fs *fs, int (*prepare)(struct fs *fs));
void mount_end(struct fs *fs);
