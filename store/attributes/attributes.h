/*
 * Extended attributes. The builtin ones, such as user.ttl, are views of a node's fields: see
 * builtin.h. Any other in the user namespace is plain, and is simply stored. This module serves the
 * attribute calls of store.h, and offers the other modules the following for plain ones.
 */
#pragma once

#include "store/node.h"

/* Is given one attribute, which is good only until it returns. */
typedef void attribute_reader(void *context, const char *name, const char *value, size_t length);

/* Gives `take` each of the node's attributes, newest first. */
void attributes_read(const struct node *node, attribute_reader *take, void *context);

/*
 * Copies an attribute into a held node, with setxattr's flags. Returns -EEXIST, -ENODATA, -E2BIG,
 * -ENOSPC or an error of extras_ensure, and then leaves the old value alone.
 */
int attribute_put(struct store *store, struct node *node, const char *name, const char *value,
                  size_t length, int flags);

/* Wipes and frees all the attributes of a node with extras. The caller recharges it. */
void attributes_free(struct node *node);

/* Moves the attributes of a node with extras in memory, for compaction. */
void attributes_relocate(struct node *node);
