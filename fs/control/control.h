/* The control directory, .ttlfs. Its nodes are the store's fixtures; their text is made here. */
#pragma once

#include "fs/libfuse.h"

/* The kinds of control node, as node_fixture returns them. */
enum control_tag {
    CONTROL_DIRECTORY = FIXTURE_STAGING + 1,
    CONTROL_STATS,
    CONTROL_EVENTS,
    CONTROL_LOCK,
    CONTROL_SETTING,
    CONTROL_BUDGETS,
};

struct control_file {
    const char *name;
    mode_t mode;
    uint8_t tag;
};

/* Both return 0 or a negative errno. The first makes the directory and all that it starts with. */
int control_create(struct fs *fs);
int control_add(struct store *store, struct node *parent, struct control_file file, uid_t owner,
                gid_t group, struct node **node);

/* Whether it is a control file with something to read, and what stat is to say of one. */
bool control_has_text(const struct node *node);
void control_stat(const struct fs *fs, const struct node *node, struct stat *status);

/* These reply. `node` is a fixture. */
void control_open(fuse_req_t request, struct node *node, struct fuse_file_info *file);
void control_read(fuse_req_t request, const struct node *node, size_t size, off_t offset,
                  const struct fuse_file_info *file);
void control_write(fuse_req_t request, const struct node *node, const char *data, size_t size,
                   off_t offset);
void control_release(fuse_req_t request, struct node *node, const struct fuse_file_info *file);

/* Adds the handlers of poll and ioctl, which only control files and counters have a use for. */
void add_control_operations(struct fuse_lowlevel_ops *operations);
