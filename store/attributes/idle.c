/* user.idle on a file: how long it lives after its last close. */
#include <errno.h>

#include "common/text/parse.h"
#include "store/attributes/builtin.h"
#include "store/expiry/expiry.h"
#include "store/tree/tree.h"

static bool get_idle(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    (void)store;
    format_duration(lifetime_idle(node), text);
    return node->owns_idle || lifetime_idle(node) != NEVER;
}

static int set_idle(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t idle_ns;
    int error = parse_duration(text, &idle_ns);
    if (!error)
        error =
            builtin_check(conditions, lifetime_idle(node) != NEVER, lifetime_idle(node), idle_ns);
    if (!error && idle_ns != NEVER)
        error = extras_ensure(store, node, 0, true);
    if (!error)
        lifetime_set_idle(store, node, idle_ns, true);
    return error;
}

static int remove_idle(struct store *store, struct node *node)
{
    if (!node->owns_idle && lifetime_idle(node) == NEVER)
        return -ENODATA;
    lifetime_set_idle(store, node, NEVER, false);
    return 0;
}

const struct builtin file_idle = {
    .name = ATTRIBUTE_IDLE,
    .type = S_IFREG,
    .get = get_idle,
    .get_listed = get_idle,
    .set = set_idle,
    .remove = remove_idle,
};
