/* user.ttl and user.expires: when a file goes, or a directory with all below it. */
#include <errno.h>

#include "common/text/parse.h"
#include "common/util.h"
#include "store/attributes/builtin.h"
#include "store/expiry/expiry.h"
#include "store/state.h"

static int check_new_deadline(const struct store *store, const struct node *node,
                              unsigned conditions, int64_t new_ns)
{
    const int64_t old_ns = lifetime_fixed(store, node);
    return builtin_check(conditions, old_ns != NEVER, old_ns, new_ns);
}

/*
 * When the key will die. A directory's date takes only the name below it, so it counts only for a
 * key with one name.
 */
static int64_t death_of(const struct store *store, const struct node *node)
{
    return node_links(node) == 1 ? store_deadline(store, node) : lifetime_own(store, node);
}

static bool get_ttl(const struct store *store, const struct node *node,
                    char text[static TIME_TEXT_SIZE])
{
    const int64_t deadline_ns = death_of(store, node);
    if (deadline_ns == NEVER)
        return false;
    format_duration(roundup(MAX(deadline_ns - store->now.boot_ns, 0), SECOND), text);
    return true;
}

static int set_ttl(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t ttl_ns;
    int error = parse_duration(text, &ttl_ns);
    if (!error)
        error = check_new_deadline(store, node, conditions, time_after(store->now.boot_ns, ttl_ns));
    if (!error)
        lifetime_set_ttl(store, node, ttl_ns);
    return error;
}

static bool format_deadline(const struct store *store, int64_t deadline_ns,
                            char text[static TIME_TEXT_SIZE])
{
    if (deadline_ns != NEVER)
        format_date(deadline_ns - store->now.boot_ns + store->now.wall_ns, text);
    return deadline_ns != NEVER;
}

static bool get_fixed_date(const struct store *store, const struct node *node,
                           char text[static TIME_TEXT_SIZE])
{
    return format_deadline(store, lifetime_fixed(store, node), text);
}

/*
 * Gives the fixed date if there is one, even if the idle time ends sooner. A copy made with this
 * attribute takes it as its own date, and an idle deadline would then stop sliding.
 */
static bool get_date(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    return get_fixed_date(store, node, text) || format_deadline(store, death_of(store, node), text);
}

static bool get_directory_date(const struct store *store, const struct node *node,
                               char text[static TIME_TEXT_SIZE])
{
    return (node_is_unit(node) ? get_date : get_fixed_date)(store, node, text);
}

static int set_date(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t wall_ns;
    int error =
        node->id == STORE_ROOT_ID ? -EINVAL : parse_date(text, store->now.wall_ns, &wall_ns);
    if (error)
        return error;
    if (wall_ns == NEVER)
        return set_ttl(store, node, "never", conditions);

    const int64_t deadline_ns = wall_ns - store->now.wall_ns + store->now.boot_ns;
    error = check_new_deadline(store, node, conditions, deadline_ns);
    if (!error)
        lifetime_set_date(store, node, deadline_ns);
    return error;
}

static int remove_deadline(struct store *store, struct node *node)
{
    /* A file's own "never" is not a deadline, but can be removed too. */
    if (node->source == FROM_DIRECTORY && lifetime_fixed(store, node) == NEVER)
        return -ENODATA;
    lifetime_clear(node);
    return 0;
}

/* A file lists its date and not its TTL, so that a copy keeps the deadline and not the span. */
const struct builtin file_ttl = {
    .name = ATTRIBUTE_TTL,
    .type = S_IFREG,
    .get = get_ttl,
    .set = set_ttl,
    .remove = remove_deadline,
};

const struct builtin file_date = {
    .name = ATTRIBUTE_EXPIRES,
    .type = S_IFREG,
    .get = get_date,
    .get_listed = get_fixed_date,
    .set = set_date,
    .remove = remove_deadline,
};

const struct builtin directory_date = {
    .name = ATTRIBUTE_EXPIRES,
    .type = S_IFDIR,
    .get = get_directory_date,
    .get_listed = get_fixed_date,
    .set = set_date,
    .remove = remove_deadline,
};
