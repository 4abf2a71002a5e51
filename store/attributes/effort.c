/* user.cost: how long a file, or a unit, takes to make again. */
#include <errno.h>

#include "common/text/parse.h"
#include "store/attributes/builtin.h"
#include "store/state.h"

static bool get_own_cost(const struct store *store, const struct node *node,
                         char text[static TIME_TEXT_SIZE])
{
    format_duration(effort_of(store, node), text);
    return effort_is_own(store, node);
}

static bool get_cost(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    return get_own_cost(store, node, text) || S_ISREG(node->mode) || node_is_unit(node);
}

static int change_cost(struct store *store, struct node *node, int64_t effort_ns, bool as_own)
{
    const int error = effort_set(store, node, effort_ns, as_own);

    if (!error)
        policy_notify(store, node, KEY_REVALUED);
    return error;
}

static int set_cost(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t effort_ns;
    int error = parse_duration(text, &effort_ns);

    if (!error && node->id == STORE_ROOT_ID)
        error = -EINVAL; /* The root is never evicted. */
    if (!error && effort_ns > MOST_EFFORT)
        error = -ERANGE;
    if (!error)
        error = builtin_check(conditions, effort_is_own(store, node), effort_of(store, node),
                              effort_ns);
    if (error)
        return error;
    return change_cost(store, node, effort_ns, true);
}

static int remove_cost(struct store *store, struct node *node)
{
    return effort_is_own(store, node) ? change_cost(store, node, 0, false) : -ENODATA;
}

/* Only a cost that was set is listed, so that a copy does not take the length of a fill for good.
 */
const struct builtin file_cost = {
    .name = ATTRIBUTE_COST,
    .type = S_IFREG,
    .get = get_cost,
    .get_listed = get_own_cost,
    .set = set_cost,
    .remove = remove_cost,
};

const struct builtin directory_cost = {
    .name = ATTRIBUTE_COST,
    .type = S_IFDIR,
    .get = get_cost,
    .get_listed = get_own_cost,
    .set = set_cost,
    .remove = remove_cost,
};
