#include "store/setting.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/xattr.h>

#define LONGEST_VALUE 255

/* No deadline counts as the latest of all. */
static int check_conditions(unsigned conditions, bool is_set, int64_t old_ns, int64_t new_ns)
{
    if (conditions & IF_SET && !is_set)
        return -ENODATA;
    if ((conditions & IF_UNSET && is_set) || (conditions & IF_LATER && new_ns <= old_ns) ||
        (conditions & IF_SOONER && new_ns >= old_ns))
        return -EEXIST;
    return 0;
}

static int check_new_deadline(const struct store *store, const struct node *node,
                              unsigned conditions, int64_t new_ns)
{
    /* A renewal that came too late must not seem to have worked. */
    if (store_is_dead(store, node))
        return -ENOENT;
    const int64_t old_ns = store_deadline(store, node);
    return check_conditions(conditions, old_ns != NEVER, old_ns, new_ns);
}

static bool get_file_ttl(const struct store *store, const struct node *node,
                         char text[static TIME_TEXT_SIZE])
{
    const int64_t deadline_ns = store_deadline(store, node);
    if (deadline_ns == NEVER)
        return false;
    format_duration(roundup(MAX(deadline_ns - store->now.boot_ns, 0), SECOND), text);
    return true;
}

static int set_file_ttl(struct store *store, struct node *node, const char *text,
                        unsigned conditions)
{
    int64_t ttl_ns;
    int error = parse_duration(text, &ttl_ns);
    if (!error)
        error = check_new_deadline(store, node, conditions, time_after(store->now.boot_ns, ttl_ns));
    if (!error)
        lifetime_set_ttl(store, node, ttl_ns);
    return error;
}

static bool get_date(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    const int64_t deadline_ns = store_deadline(store, node);
    if (deadline_ns == NEVER)
        return false;
    format_date(deadline_ns - store->now.boot_ns + store->now.wall_ns, text);
    return true;
}

static int set_date(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    int64_t wall_ns;
    int error = parse_date(text, store->now.wall_ns, &wall_ns);
    if (error)
        return error;
    if (wall_ns == NEVER)
        return set_file_ttl(store, node, "never", conditions);

    const int64_t deadline_ns = wall_ns - store->now.wall_ns + store->now.boot_ns;
    error = check_new_deadline(store, node, conditions, deadline_ns);
    if (!error)
        lifetime_set_date(store, node, deadline_ns);
    return error;
}

static int remove_deadline(struct store *store, struct node *node)
{
    /* A file's own "never" is not a deadline, but can be removed too. */
    const unsigned conditions = node->lifetime.source == FROM_DIRECTORY ? IF_SET : 0;
    const int error = check_new_deadline(store, node, conditions, NEVER);
    if (!error)
        lifetime_clear(store, node);
    return error;
}

static bool get_default_ttl(const struct store *store, const struct node *node,
                            char text[static TIME_TEXT_SIZE])
{
    (void)store;
    format_duration(node->directory->ttl_ns, text);
    return node->directory->ttl_ns != 0;
}

static int set_default_ttl(struct store *store, struct node *node, const char *text,
                           unsigned conditions)
{
    const int64_t old_ns = node->directory->ttl_ns;
    int64_t ttl_ns;

    (void)store;
    int error = parse_duration(text, &ttl_ns);
    if (!error && ttl_ns == 0)
        error = -EINVAL;
    if (!error)
        error = check_conditions(conditions, old_ns != 0, old_ns ? old_ns : NEVER, ttl_ns);
    if (!error)
        node->directory->ttl_ns = ttl_ns;
    return error;
}

static int remove_default_ttl(struct store *store, struct node *node)
{
    (void)store;
    if (node->directory->ttl_ns == 0)
        return -ENODATA;
    node->directory->ttl_ns = 0;
    return 0;
}

/* A file lists its date and not its TTL, so that a copy keeps the deadline and not the span. */
const struct setting settings[] = {
    {"user.ttl", S_IFREG, false, get_file_ttl, set_file_ttl, remove_deadline},
    {"user.expires", S_IFREG, true, get_date, set_date, remove_deadline},
    {"user.ttl", S_IFDIR, true, get_default_ttl, set_default_ttl, remove_default_ttl},
    {NULL, 0, false, NULL, NULL, NULL},
};

const struct setting *setting_find(const struct node *node, const char *name)
{
    for (const struct setting *setting = settings; setting->name; setting++) {
        if (setting->type == (node->mode & S_IFMT) && strcmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

bool setting_is_named(const char *name)
{
    const struct setting *setting = settings;
    while (setting->name && strcmp(setting->name, name) != 0)
        setting++;
    return setting->name != NULL;
}

/* Cuts a final " nx", " xx", " gt" or " lt" off trimmed text. */
static unsigned take_condition(char *text)
{
    static const char *const words[] = {"nx", "xx", "gt", "lt"}; /* in the order of the bits */
    const size_t length = strlen(text);

    if (length < 3 || !isspace((unsigned char)text[length - 3]))
        return 0;
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        if (text_is(&text[length - 2], words[i])) {
            text[length - 3] = '\0';
            return 1U << i;
        }
    }
    return 0;
}

int setting_apply(const struct setting *setting, struct store *store, struct node *node,
                  const char *value, size_t length, int flags)
{
    char buffer[LONGEST_VALUE + 1];

    while (length > 0 && (value[length - 1] == '\0' || isspace((unsigned char)value[length - 1])))
        length--;
    if (length == 0 || length > LONGEST_VALUE || memchr(value, '\0', length))
        return -EINVAL;
    memcpy(buffer, value, length);
    buffer[length] = '\0';

    const unsigned conditions = take_condition(buffer) | (flags & XATTR_CREATE ? IF_UNSET : 0) |
                                (flags & XATTR_REPLACE ? IF_SET : 0);
    return setting->set(store, node, buffer, conditions);
}
