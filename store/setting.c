#include "store/setting.h"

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
    const int64_t old_ns = lifetime_fixed(store, node);
    return check_conditions(conditions, old_ns != NEVER, old_ns, new_ns);
}

/* When the key will die, for whatever reason. A directory's date takes only the name below it. */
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

/* The fixed date comes first: a copy that took an idle deadline for its own would stop sliding. */
static bool get_date(const struct store *store, const struct node *node,
                     char text[static TIME_TEXT_SIZE])
{
    return get_fixed_date(store, node, text) || format_deadline(store, death_of(store, node), text);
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
        error = check_conditions(conditions, lifetime_idle(node) != NEVER, lifetime_idle(node),
                                 idle_ns);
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
        error = check_conditions(conditions, *duration_ns != 0, *duration_ns ?: NEVER, new_ns);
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

static bool get_default_ttl(const struct store *store, const struct node *node,
                            char text[static TIME_TEXT_SIZE])
{
    (void)store;
    return get_default(node->directory->defaults.ttl_ns, text);
}

static int set_default_ttl(struct store *store, struct node *node, const char *text,
                           unsigned conditions)
{
    (void)store;
    return set_default(&node->directory->defaults.ttl_ns, text, conditions);
}

static int remove_default_ttl(struct store *store, struct node *node)
{
    (void)store;
    return remove_default(&node->directory->defaults.ttl_ns);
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
    (void)store;
    return set_default(&node->directory->defaults.idle_ns, text, conditions);
}

static int remove_default_idle(struct store *store, struct node *node)
{
    (void)store;
    return remove_default(&node->directory->defaults.idle_ns);
}

static enum pin pin_of(const struct node *node)
{
    if (S_ISDIR(node->mode))
        return node->directory->defaults.pin;
    return node->pinned ? PIN_ON : node->owns_pin ? PIN_OFF : PIN_UNSET;
}

static int change_pin(struct node *node, enum pin pin, unsigned conditions)
{
    const enum pin old = pin_of(node);
    const int error = check_conditions(conditions, old != PIN_UNSET, old, pin);
    if (error)
        return error;

    if (S_ISDIR(node->mode)) {
        node->directory->defaults.pin = pin;
    } else {
        node->pinned = pin == PIN_ON;
        node->owns_pin = pin != PIN_UNSET;
    }
    return 0;
}

static bool get_pin(const struct store *store, const struct node *node,
                    char text[static TIME_TEXT_SIZE])
{
    (void)store;
    snprintf(text, TIME_TEXT_SIZE, "%d", pin_of(node) == PIN_ON);
    return pin_of(node) != PIN_UNSET;
}

static int set_pin(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    static const char *const spellings[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};

    (void)store;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (text_is(text, spellings[i]))
            return change_pin(node, i % 2 ? PIN_ON : PIN_OFF, conditions);
    }
    return -EINVAL;
}

static int remove_pin(struct store *store, struct node *node)
{
    (void)store;
    return change_pin(node, PIN_UNSET, IF_SET);
}

/* A file lists its date and not its TTL, so that a copy keeps the deadline and not the span. */
const struct setting settings[] = {
    {"user.ttl", S_IFREG, get_ttl, NULL, set_ttl, remove_deadline},
    {"user.expires", S_IFREG, get_date, get_fixed_date, set_date, remove_deadline},
    {"user.idle", S_IFREG, get_idle, get_idle, set_idle, remove_idle},
    {"user.pin", S_IFREG, get_pin, get_pin, set_pin, remove_pin},
    {"user.ttl", S_IFDIR, get_default_ttl, get_default_ttl, set_default_ttl, remove_default_ttl},
    {"user.expires", S_IFDIR, get_fixed_date, get_fixed_date, set_date, remove_deadline},
    {"user.idle", S_IFDIR, get_default_idle, get_default_idle, set_default_idle,
     remove_default_idle},
    {"user.pin", S_IFDIR, get_pin, get_pin, set_pin, remove_pin},
    {NULL, 0, NULL, NULL, NULL, NULL},
};

const struct setting *setting_find(const struct node *node, const char *name)
{
    for (const struct setting *setting = settings; setting->name; setting++) {
        if (setting->type == (node->mode & S_IFMT) && strcmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

int setting_apply(const struct setting *setting, struct store *store, struct node *node,
                  const char *value, size_t length, int flags)
{
    char buffer[LONGEST_VALUE + 1];

    if (text_from_bytes(value, length, buffer, sizeof buffer) != 0)
        return -EINVAL;
    const unsigned conditions = take_condition(buffer) | (flags & XATTR_CREATE ? IF_UNSET : 0) |
                                (flags & XATTR_REPLACE ? IF_SET : 0);
    return setting->set(store, node, buffer, conditions);
}
