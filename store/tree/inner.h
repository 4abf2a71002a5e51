/* What the files of tree/ offer only each other. */
#pragma once

#include "store/tree/tree.h"

/* node.c: frees a node without touching its names, the heaps or the client. */
void node_free(struct store *store, struct node *node);

/* extras.c */

/* The size of extras with room for so many names. */
size_t extras_bytes(uint32_t links);

/* Resizes the node's extras for so many names. Returns false if memory ran out. */
bool extras_fit_names(struct node *node, uint32_t links);

/*
 * event.c: records the path of a directory that is about to lose its name, so that the events for
 * what is still in it can give their paths.
 */
void event_remember_path(const struct node *directory);

/* lookup.c */

/* Finds the dentry of a live node. Returns 0, -ENOENT, -ENOTDIR or -ENAMETOOLONG. */
int tree_find(struct store *store, struct node *parent, const char *name, struct dentry **dentry);

/*
 * Readies a name to be written, by removing a dead node that still has it. `*dentry` is the live
 * dentry of that name, or null. Returns 0, -EPERM, or tree_find's errors for the parent.
 */
int tree_prepare_name(struct store *store, struct node *parent, const char *name,
                      struct dentry **dentry);

/*
 * Checks that a call that expects a directory, or does not, may unlink or replace the node. It
 * first clears a directory of dead keys. Returns 0, -EPERM, -ENOTDIR, -EISDIR, -ENOTEMPTY or
 * -EAGAIN.
 */
int tree_check_removal(struct store *store, struct node *node, bool as_directory);

/*
 * Returns -ENAMETOOLONG if the node, or if it is null a new directory, would lie too deep in
 * `parent`.
 */
int tree_check_depth(const struct node *parent, const struct node *node);

/* Returns -EXDEV unless the two directories are in the same budget. */
int tree_check_boundary(const struct store *store, const struct node *from_parent,
                        const struct node *to_parent);

/* Sets the times of a directory in which the user changed a name, and of that name's node. */
void tree_stamp(struct store *store, struct node *parent, struct node *node);
