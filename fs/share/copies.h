/*
 * The local copies of the server's keys and directories. They are ordinary nodes of the store, with
 * the server's deadline as their date.
 *
 * A copy is fresh from when it is fetched or written until the server reports a change of its key,
 * and stale after that. A stale copy stays, unseen, because it has the file's inode, mode and plain
 * attributes, which are local. A copy is hollow while it has only the size of a large value.
 */
#pragma once

#include <limits.h>

#include "fs/libfuse.h"

struct copies {
    struct copy **pages; /* of records, by the node's slot */
    size_t page_count;
    uint32_t epoch;     /* A copy is fresh if it was made so in this one. It is never 0. */
    bool is_installing; /* The store's events are not news, but our own bookkeeping. */
    bool root_has_ttl;  /* on the server, and not from this mount's ttl= */
};

void copies_begin(struct fs *fs);
void copies_free(struct fs *fs);

/* Whether the node has a name, and that is the server's: not in .ttlfs, nor among run results. */
bool copy_is_shared(const struct node *node);
bool copy_name_is_shared(const struct node *parent, const char *name);

/* The path of a shared node, or of `name` in it unless that is null. Returns 0 or -ENAMETOOLONG. */
int copy_path(const struct node *node, const char *name, char path[static PATH_MAX]);

/* The live node at a path, or that of its directory; or null. */
struct node *copy_find(const struct fs *fs, const char *path);
struct node *copy_find_parent(const struct fs *fs, const char *path);

bool copy_is_fresh(const struct fs *fs, const struct node *node);
bool copy_is_hollow(const struct fs *fs, const struct node *node);

/* Without memory for its record, it stays stale. */
void copy_mark_fresh(struct fs *fs, const struct node *node);
void copy_mark_stale(struct fs *fs, const struct node *node);
void copies_mark_all_stale(struct fs *fs);

/* The node has all of a value: one that has been downloaded, or that is being written. */
void copy_mark_solid(struct fs *fs, const struct node *node);

/* The server's next report about this key will probably be of a change that we made ourselves. */
void copy_expect_echo(struct fs *fs, const struct node *node);

/* These may free the node. */
void copy_set_deadline(struct fs *fs, struct node *node, int64_t deadline_ns);
void copy_discard(struct fs *fs, struct node *node);

/* A file as the server has it. `bytes` is null if it was too large to come along. */
struct remote_file {
    const char *bytes;
    uint64_t size;
    int64_t deadline_ns;
};

/* Make the path's copy match the server, and leave it stale. They return 0 or a negative errno. */
int copy_install_file(struct fs *fs, const char *path, const struct remote_file *file);
int copy_install_directory(struct fs *fs, const char *path, const char *ttl);

/* Writes part of a hollow copy's value. Returns 0 or a negative errno. */
int copy_write(struct fs *fs, struct node *node, const char *bytes, size_t length, uint64_t offset);

/* Before a copy is opened to read: makes up for the kernel's idea of its size, if that may be
 * wrong. */
void copy_prepare_open(struct fs *fs, const struct node *node, struct fuse_file_info *file);

/* Sends the markers of the directories above a path, for the server to keep, or to restore. */
void copies_keep_directories(struct fs *fs, const char *path);
