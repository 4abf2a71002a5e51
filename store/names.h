/*
 * The index from a directory and a name to an entry. uthash rehashes a whole table at once, so the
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

/* Allocates and indexes an entry with only its key set. Returns null if memory ran out. */
struct dentry *names_add(struct names *names, struct node *parent, const char *name);

/* Frees the entry. */
void names_delete(struct names *names, struct dentry *entry);

/* What an entry costs, with its share of the buckets and of its directory. */
uint32_t names_cost(size_t name_length);
