/* The array in which a directory keeps its dentries. It owns the array, but not the dentries. */
#pragma once

#include "store/node.h"

/* Puts the dentry in a cell of its parent. Returns 0 or -ENOMEM. */
int directory_add(struct dentry *dentry);

/* Puts the dentry in a given cell of its parent, instead of what was there. */
void directory_put(struct dentry *dentry, uint32_t cell);

/* Vacates the dentry's cell. */
void directory_remove(const struct dentry *dentry);

/* Closes up some vacancies. Returns false if another call could do more. */
bool directory_tidy(const struct node *node);

/* After the node has moved in memory: moves its array too, and points its dentries at it. */
void directory_relocate(struct node *node);

void directory_free(struct directory *directory);
