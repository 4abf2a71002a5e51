/* What the store's client may know of a node and of a name, whose layouts are the store's own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct dentry;
struct node;

uint64_t node_id(const struct node *node);

/* A small number that no other node has at the same time. */
uint32_t node_slot(const struct node *node);

mode_t node_mode(const struct node *node);
uid_t node_uid(const struct node *node);
gid_t node_gid(const struct node *node);

/* The bytes of a file or a symbolic link, or the names in a directory. */
uint64_t node_size(const struct node *node);

/* Its tag from store_add_fixture, or 0. */
uint8_t node_fixture(const struct node *node);

/* How many handles it has, and how many holds. */
unsigned node_opens(const struct node *node);
unsigned node_holds(const struct node *node);

/* The directory of its oldest name. Null for the root, and once it has been removed. */
struct node *node_parent(const struct node *node);

/* Its oldest name, which it must have. */
const char *node_base_name(const struct node *node);

enum node_trait {
    NODE_STAGED,           /* It lies in a staging directory, and is not a key yet. */
    NODE_DIED,             /* The store removed it, not the user. */
    NODE_LEASED,           /* The client has been allowed to cache one of its names. */
    NODE_CUT_OFF,          /* A write to it failed, so it goes when its fill ends. */
    NODE_LOST,             /* The file with its bytes is missing or damaged. */
    NODE_UNREAD,           /* Nobody has read it since it last changed. */
    NODE_BEGAN_WRITE_ONLY, /* The handle that it has been open since could not read. */
    NODE_JOINED,           /* It has had a second handle since then. */
    NODE_SHOWED_HOLES,     /* Part of a hole in it has been read. */
};

bool node_is(const struct node *node, enum node_trait trait);

const char *dentry_name(const struct dentry *dentry);
struct node *dentry_node(const struct dentry *dentry);
