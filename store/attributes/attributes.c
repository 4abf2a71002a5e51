/* The system calls for extended attributes, and the list of plain ones that a node keeps. */
#include "store/attributes/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/text/parse.h"
#include "common/util.h"
#include "store/attributes/builtin.h"
#include "store/attributes/plain.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/tree.h"

#define NAMESPACE "user."

/* listxattr returns 64 KiB at most, and the builtin attributes' names need some of that. */
#define MOST_NAME_BYTES (XATTR_LIST_MAX - 256)

/* A caller's buffer. With no capacity it only measures, as the system calls do. */
struct output {
    char *buffer;
    size_t capacity;
    size_t length;
};

static void append(struct output *output, const char *data, size_t length)
{
    if (length > 0 && output->length + length <= output->capacity)
        memcpy(output->buffer + output->length, data, length);
    output->length += length;
}

static ssize_t finish(const struct output *output)
{
    return output->capacity && output->length > output->capacity ? -ERANGE
                                                                 : (ssize_t)output->length;
}

static size_t attribute_bytes(const char *name, size_t length)
{
    return MAX(offsetof(struct attribute, name) + strlen(name) + 1 + length,
               sizeof(struct attribute));
}

static uint32_t attribute_cost(const struct attribute *attribute)
{
    return (uint32_t)allocation_cost(attribute_bytes(attribute->name, attribute->length));
}

static struct attribute *first_plain(const struct node *node)
{
    return node->has_extras ? node->extras->attributes : NULL;
}

static struct attribute *find_plain(const struct node *node, const char *name)
{
    struct attribute *attribute = first_plain(node);
    while (attribute && strcmp(attribute->name, name) != 0)
        attribute = attribute->next;
    return attribute;
}

static void list_plain(const struct node *node, struct output *output)
{
    for (const struct attribute *each = first_plain(node); each; each = each->next)
        append(output, each->name, strlen(each->name) + 1);
}

static int remove_and_free(struct store *store, struct node *node, struct attribute *attribute)
{
    if (!attribute)
        return -ENODATA;
    LL_DELETE(node->extras->attributes, attribute);
    note_change(store, node, CHANGE_ATTRIBUTES);
    node->extras->cost -= attribute_cost(attribute);
    node_charge(store, node, -(int64_t)attribute_cost(attribute));
    free_wiped(attribute);
    return 0;
}

int attribute_put(struct store *store, struct node *node, const char *name, const char *value,
                  size_t length, int flags)
{
    struct attribute *old = find_plain(node, name);
    if (old && flags & XATTR_CREATE)
        return -EEXIST;
    if (!old && flags & XATTR_REPLACE)
        return -ENODATA;
    if (length > XATTR_SIZE_MAX)
        return -E2BIG;

    const size_t name_bytes = strlen(name) + 1;
    struct output names = {0};
    list_plain(node, &names);
    if (!old && names.length + name_bytes > MOST_NAME_BYTES)
        return -ENOSPC;

    const size_t bytes = attribute_bytes(name, length);
    const uint64_t cost = allocation_cost(bytes);
    const uint64_t growth = cost - (old ? MIN(cost, attribute_cost(old)) : 0);
    const uint64_t total = growth + (node->has_extras ? node->extras->cost : 0);
    const int error =
        extras_ensure(store, node, growth, evict_allowed(budget_of(store, node), total));
    if (error)
        return error;
    struct attribute *attribute = malloc(bytes);
    if (!attribute)
        return -ENOMEM;
    attribute->length = (uint32_t)length;
    memcpy(attribute->name, name, name_bytes);
    if (length > 0)
        memcpy(attribute->name + name_bytes, value, length);

    remove_and_free(store, node, old);
    LL_PREPEND(node->extras->attributes, attribute);
    node->extras->cost += (uint32_t)cost;
    node_charge(store, node, (int64_t)cost);
    note_change(store, node, CHANGE_ATTRIBUTES);
    return 0;
}

void attributes_read(const struct node *node, attribute_reader *take, void *context)
{
    for (const struct attribute *each = first_plain(node); each; each = each->next)
        take(context, each->name, strchr(each->name, '\0') + 1, each->length);
}

void attributes_free(struct node *node)
{
    for (struct attribute *attribute; (attribute = node->extras->attributes);
         free_wiped(attribute)) {
        node->extras->attributes = attribute->next;
        node->extras->cost -= attribute_cost(attribute);
    }
}

void attributes_relocate(struct node *node)
{
    for (struct attribute **link = &node->extras->attributes; *link; link = &(*link)->next)
        *link = relocated(*link, attribute_bytes((*link)->name, (*link)->length));
}

bool store_supports_attribute(const char *name)
{
    return strncmp(name, NAMESPACE, strlen(NAMESPACE)) == 0;
}

/*
 * Returns null for a plain attribute. A node from a database of format 1 may have a plain one
 * by a name that has since become builtin, and it stays plain until it is removed.
 */
static const struct builtin *find_builtin(const struct node *node, const char *name)
{
    const struct builtin *builtin = builtin_find(node, name);

    return builtin && !find_plain(node, name) ? builtin : NULL;
}

bool store_is_builtin(const struct node *node, const char *name)
{
    return find_builtin(node, name) != NULL;
}

/* Holds the node for a change, if the change may be tried. */
static int begin_change(struct store *store, struct node *node, const char *name)
{
    if (!store_supports_attribute(name))
        return -EOPNOTSUPP;
    if (strcmp(name, NAMESPACE) == 0)
        return -EINVAL;
    if (node->fixture)
        return -EPERM;
    /*
     * Changing a dead key's lifetime must fail, or a renewal that came too late would seem to have
     * worked.
     */
    if (find_builtin(node, name) && store_is_dead(store, node))
        return -ENOENT;
    store_hold(store, node);
    return 0;
}

/* Reports the change and unholds the node, which may free it. Passes `error` on. */
static int end_change_or_free(struct store *store, struct node *node, int64_t previous_ns,
                              int error)
{
    const uint64_t id = node->id;

    lifetime_announce(store, node, previous_ns);
    if (!error)
        node_stamp(store, node);
    store_unhold(store, node);
    groups_catch_up(store);
    store_find(store, id); /* This removes the key if its new deadline has passed. */
    return error;
}

int store_set_attribute(struct store *store, struct node *node, const char *name, const char *value,
                        size_t length, int flags)
{
    const struct builtin *builtin = find_builtin(node, name);
    const int64_t previous_ns = store_deadline(store, node);
    int error = begin_change(store, node, name);
    if (error)
        return error;
    error = builtin ? builtin_apply(builtin, store, node, value, length, flags)
                    : attribute_put(store, node, name, value, length, flags);
    return end_change_or_free(store, node, previous_ns, error);
}

int store_remove_attribute(struct store *store, struct node *node, const char *name)
{
    const struct builtin *builtin = find_builtin(node, name);
    const int64_t previous_ns = store_deadline(store, node);
    int error = begin_change(store, node, name);
    if (error)
        return error;
    error = builtin ? builtin->remove(store, node)
                    : remove_and_free(store, node, find_plain(node, name));
    return end_change_or_free(store, node, previous_ns, error);
}

ssize_t store_get_attribute(const struct store *store, const struct node *node, const char *name,
                            char *buffer, size_t capacity)
{
    struct output output = {buffer, capacity, 0};
    const struct builtin *builtin = find_builtin(node, name);
    const struct attribute *attribute = find_plain(node, name);
    char text[TIME_TEXT_SIZE];

    if (builtin && builtin->get(store, node, text))
        append(&output, text, strlen(text));
    else if (attribute)
        append(&output, attribute->name + strlen(name) + 1, attribute->length);
    else
        return store_supports_attribute(name) ? -ENODATA : -EOPNOTSUPP;
    return finish(&output);
}

ssize_t store_list_attributes(const struct store *store, const struct node *node, char *buffer,
                              size_t capacity)
{
    struct output output = {buffer, capacity, 0};
    char text[TIME_TEXT_SIZE];

    for (const struct builtin *const *each = builtins; *each; each++) {
        const struct builtin *builtin = *each;
        if (builtin->type == (node->mode & S_IFMT) && builtin->get_listed &&
            !find_plain(node, builtin->name) && builtin->get_listed(store, node, text))
            append(&output, builtin->name, strlen(builtin->name) + 1);
    }
    list_plain(node, &output);
    return finish(&output);
}
