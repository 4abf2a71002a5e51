/*
 * The index from a directory and a name to a dentry. uthash rehashes a whole table at once, so the
 * index is many tables: with a million keys, growing one moves about four thousand.
 */
#pragma once

#include "store/node.h"

#define NAME_TABLES 256

struct names {
    struct dentry *tables[NAME_TABLES];
    uint64_t seed; /* secret, so that nobody can choose names that collide */
};

/* Returns null if it is absent. */
struct dentry *names_find(const struct names *names, const struct node *parent, const char *name);

/* Allocates and indexes a dentry with only its key set. Returns null if memory ran out. */
struct dentry *names_add(struct names *names, struct node *parent, const char *name);

/* Takes the dentry out of the index, and wipes and frees it. */
void names_remove_and_free(struct names *names, struct dentry *dentry);

/* What a dentry costs, with its share of the buckets and of its directory. */
uint32_t names_cost(size_t name_length);
