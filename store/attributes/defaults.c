/* user.ttl and user.idle on a directory: what the files written below it inherit. */
#include <errno.h>

#include "common/text/parse.h"
#include "store/attributes/builtin.h"
#include "store/groups/groups.h"

static bool get_default(int64_t duration_ns, char text[static TIME_TEXT_SIZE])
{
    format_duration(duration_ns, text);
    return duration_ns != 0;
}

static int set_default(int64_t *duration_ns, const char *text, unsigned conditions)
{
    int64_t new_ns;
    int error = parse_duration(text, &new_ns);
    if (!error && new_ns == 0)
        error = -EINVAL;
    if (!error)
        error = builtin_check(conditions, *duration_ns != 0, *duration_ns ?: NEVER, new_ns);
    if (!error)
        *duration_ns = new_ns;
    return error;
}

static int remove_default(int64_t *duration_ns)
{
    const int error = *duration_ns ? 0 : -ENODATA;
    *duration_ns = 0;
    return error;
}

/* A unit is a key, so its own defaults apply to it at once. Passes `error` on. */
static int apply_to_unit(struct store *store, struct node *node, bool of_ttl, int error)
{
    if (!error)
        unit_note_defaults(store, node, of_ttl);
    return error;
}

static bool get_default_ttl(const struct store *store, const struct node *node,
                            char text[static TIME_TEXT_SIZE])
{
    (void)store;
    return get_default(node->directory->defaults.ttl_ns, text);
}

static int set_default_ttl(struct store *store, struct node *node, const char *text,
                           unsigned conditions)
{
    return apply_to_unit(store, node, true,
                         set_default(&node->directory->defaults.ttl_ns, text, conditions));
}

static int remove_default_ttl(struct store *store, struct node *node)
{
    return apply_to_unit(store, node, true, remove_default(&node->directory->defaults.ttl_ns));
}

static bool get_default_idle(const struct store *store, const struct node *node,
                             char text[static TIME_TEXT_SIZE])
{
    (void)store;
    return get_default(node->directory->defaults.idle_ns, text);
}

static int set_default_idle(struct store *store, struct node *node, const char *text,
                            unsigned conditions)
{
    return apply_to_unit(store, node, false,
                         set_default(&node->directory->defaults.idle_ns, text, conditions));
}

static int remove_default_idle(struct store *store, struct node *node)
{
    return apply_to_unit(store, node, false, remove_default(&node->directory->defaults.idle_ns));
}

const struct builtin directory_ttl = {
    .name = ATTRIBUTE_TTL,
    .type = S_IFDIR,
    .get = get_default_ttl,
    .get_listed = get_default_ttl,
    .set = set_default_ttl,
    .remove = remove_default_ttl,
};

const struct builtin directory_idle = {
    .name = ATTRIBUTE_IDLE,
    .type = S_IFDIR,
    .get = get_default_idle,
    .get_listed = get_default_idle,
    .set = set_default_idle,
    .remove = remove_default_idle,
};
