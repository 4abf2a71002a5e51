#include "store/inspect.h"

#include "store/containers/ids.h"
#include "store/node.h"
#include "store/value/value.h"

uint64_t node_id(const struct node *node)
{
    return node->id;
}

uint32_t node_slot(const struct node *node)
{
    return ids_slot(node->id);
}

mode_t node_mode(const struct node *node)
{
    return node->mode;
}

uid_t node_uid(const struct node *node)
{
    return node->uid;
}

gid_t node_gid(const struct node *node)
{
    return node->gid;
}

uint64_t node_size(const struct node *node)
{
    if (S_ISDIR(node->mode))
        return node->directory->dentries;
    return node_has_value(node) ? value_size(&node->value) : 0;
}

uint8_t node_fixture(const struct node *node)
{
    return node->fixture;
}

unsigned node_opens(const struct node *node)
{
    return node->opens;
}

unsigned node_holds(const struct node *node)
{
    return node->holds;
}

struct node *node_parent(const struct node *node)
{
    return node_links(node) ? node_name(node, 0)->parent : NULL;
}

const char *node_base_name(const struct node *node)
{
    return node_name(node, 0)->name;
}

bool node_is(const struct node *node, enum node_trait trait)
{
    switch (trait) {
    case NODE_STAGED:
        return node->staged;
    case NODE_DIED:
        return node->died;
    case NODE_LEASED:
        return node->leased;
    case NODE_CUT_OFF:
        return node->cut_off;
    case NODE_LOST:
        return node_has_value(node) && value_is_lost(&node->value);
    case NODE_UNREAD:
        return node->unread;
    case NODE_BEGAN_WRITE_ONLY:
        return node->began_write_only;
    case NODE_JOINED:
        return node->was_joined;
    case NODE_SHOWED_HOLES:
        return node_has_value(node) && value_has_shown_holes(&node->value);
    }
    return false;
}

const char *dentry_name(const struct dentry *dentry)
{
    return dentry->name;
}

struct node *dentry_node(const struct dentry *dentry)
{
    return dentry->node;
}
