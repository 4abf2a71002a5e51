/* user.unit on a directory: how many levels below it the units are. */
#include <errno.h>
#include <stdio.h>

#include "common/text/parse.h"
#include "store/attributes/builtin.h"
#include "store/state.h"

static int16_t depth_of(const struct node *node)
{
    if (!group_of(node))
        return NO_UNIT_DEPTH;
    return group_of(node)->unit_depth;
}

static bool get_depth(const struct store *store, const struct node *node,
                      char text[static TIME_TEXT_SIZE])
{
    (void)store;
    snprintf(text, TIME_TEXT_SIZE, "%d", depth_of(node));
    return depth_of(node) != NO_UNIT_DEPTH;
}

static int change_depth(struct store *store, struct node *node, int16_t depth)
{
    const int16_t old = depth_of(node);

    group_of(node)->unit_depth = depth;
    const int error = groups_update(store, node, node_parent(node));
    if (error)
        group_of(node)->unit_depth = old;
    return error;
}

static int set_depth(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t depth;
    int error = parse_integer(text, 10, 0, STORE_MOST_DEPTH, &depth);

    if (!error && depth == 0 && node->id == STORE_ROOT_ID)
        error = -EINVAL; /* The root cannot go. */
    if (!error)
        error = builtin_check(conditions, depth_of(node) != NO_UNIT_DEPTH, depth_of(node), depth);
    if (!error)
        error = group_ensure(store, node, 0);
    if (error)
        return error;
    return change_depth(store, node, (int16_t)depth);
}

static int remove_depth(struct store *store, struct node *node)
{
    return depth_of(node) == NO_UNIT_DEPTH ? -ENODATA : change_depth(store, node, NO_UNIT_DEPTH);
}

const struct builtin directory_unit = {
    .name = ATTRIBUTE_UNIT,
    .type = S_IFDIR,
    .get = get_depth,
    .get_listed = get_depth,
    .set = set_depth,
    .remove = remove_depth,
};
