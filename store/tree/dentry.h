/* Moving names between nodes, for renames and compaction. Each node concerned must be held. */
#pragma once

#include "store/node.h"

/* Adds a name that has no node yet, for dentry_move_and_free. Returns null if memory ran out. */
struct dentry *dentry_new(struct store *store, struct node *parent, const char *name);

/*
 * Both give the node of `from` the name `to` instead, at the same position among its names, and
 * free `from`. For a move, `to` is from dentry_new. For a replacement, another node loses it.
 */
void dentry_move_and_free(struct store *store, struct dentry *from, struct dentry *to);
void dentry_replace_and_free(struct store *store, struct dentry *from, struct dentry *to);

/* Swaps the nodes of two names. */
void dentry_exchange(struct store *store, struct dentry *first, struct dentry *second);

/* Moves one of the node's dentries in memory, unless memory ran out. It need not be held. */
void dentry_relocate(struct store *store, struct node *node, uint32_t index);

/* Whether listings show it. Ordinary directories hide their fixtures. */
bool dentry_is_listed(const struct dentry *dentry);
