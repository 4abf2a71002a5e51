/* user.size and user.policy on a directory: its budget, and the policy inside that. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/text/parse.h"
#include "store/attributes/builtin.h"
#include "store/state.h"

static bool get_size(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    const uint64_t size_bytes = budget_saved_size(store, node);

    snprintf(text, TIME_TEXT_SIZE, "%" PRIu64, size_bytes);
    return size_bytes > 0;
}

static int set_size(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    const uint64_t old_bytes = budget_size_of(node);
    uint64_t size_bytes = 0;

    /* The call is being made again after -EAGAIN, and has passed the checks already. */
    if (budget_is_being_resized(store, node))
        return budget_resize(store, node, old_bytes);

    int error = node->id == STORE_ROOT_ID
                    ? -EINVAL
                    : parse_size(text, store->settings.size_bytes, &size_bytes);
    if (!error && (size_bytes < STORE_LEAST_SIZE || size_bytes > INT64_MAX))
        error = -ERANGE;
    if (!error)
        error = builtin_check(conditions, old_bytes > 0, old_bytes ? (int64_t)old_bytes : NEVER,
                              (int64_t)size_bytes);
    if (error)
        return error;
    return budget_resize(store, node, size_bytes);
}

static int remove_size(struct store *store, struct node *node)
{
    return budget_size_of(node) ? budget_remove(store, node) : -ENODATA;
}

static const struct policy *policy_of(const struct node *node)
{
    return group_of(node) ? group_of(node)->policy : NULL;
}

static bool get_policy(const struct store *store, const struct node *node,
                       char text[static TIME_TEXT_SIZE])
{
    (void)store;
    if (policy_of(node))
        snprintf(text, TIME_TEXT_SIZE, "%s", policy_of(node)->name);
    return policy_of(node) != NULL;
}

static void change_policy(struct store *store, struct group *group, const struct policy *policy)
{
    group->policy = policy;
    if (group->budget)
        budget_configure(store, group->budget);
    policy_catch_up(store);
}

static int set_policy(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    const struct policy *policy = policy_find(text);

    if (!policy || node->id == STORE_ROOT_ID || conditions & (IF_LATER | IF_SOONER))
        return -EINVAL;
    int error = builtin_check(conditions, policy_of(node) != NULL, 0, 0);
    if (!error)
        error = group_ensure(store, node, 0);
    if (!error)
        change_policy(store, group_of(node), policy);
    return error;
}

static int remove_policy(struct store *store, struct node *node)
{
    if (!policy_of(node))
        return -ENODATA;
    change_policy(store, group_of(node), NULL);
    return 0;
}

const struct builtin directory_size = {
    .name = ATTRIBUTE_SIZE,
    .type = S_IFDIR,
    .get = get_size,
    .get_listed = get_size,
    .set = set_size,
    .remove = remove_size,
};

const struct builtin directory_policy = {
    .name = ATTRIBUTE_POLICY,
    .type = S_IFDIR,
    .get = get_policy,
    .get_listed = get_policy,
    .set = set_policy,
    .remove = remove_policy,
};
