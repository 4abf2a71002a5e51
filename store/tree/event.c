/* Telling the client what became of each name. */
#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/tree.h"

void event_for_name(const struct store *store, enum cause cause, const struct dentry *dentry)
{
    if (!dentry->parent->fixture)
        store->observer.event(store->observer.context, cause, dentry);
}

void event_for_node(const struct store *store, enum cause cause, const struct node *node)
{
    for (uint32_t i = 0; i < node_links(node); i++)
        event_for_name(store, cause, node_name(node, i));
}

/*
 * Puts `part` and a slash in front of the last `length` bytes before `end`, and returns the new
 * length. If `end` is null it only measures.
 */
static size_t prepend(char *end, size_t length, const char *part)
{
    length += strlen(part) + 1;
    if (end)
        *(char *)mempcpy(end - length, part, strlen(part)) = '/';
    return length;
}

/* Writes the dentry's path and a final slash so that they stop at `end`. Returns their length. */
static size_t spell_backwards(const struct dentry *dentry, char *end)
{
    size_t length = prepend(end, 0, dentry->name);

    for (const struct dentry *above; (above = node_name(dentry->parent, 0)) && above->parent;) {
        dentry = above;
        length = prepend(end, length, dentry->name);
    }
    const char *last_path = dentry->parent->directory->last_path;
    return last_path ? prepend(end, length, last_path) : length;
}

char *store_path(const struct dentry *dentry)
{
    const size_t size = spell_backwards(dentry, NULL);
    char *path = malloc(size);

    if (path) {
        spell_backwards(dentry, path + size);
        path[size - 1] = '\0';
    }
    return path;
}

void event_remember_path(const struct node *directory)
{
    assert(node_links(directory));
    char *path = store_path(node_name(directory, 0));

    /* No budget pays for this copy, so it is kept within PATH_MAX by dropping its start. */
    if (path && strlen(path) > PATH_MAX) {
        char *end = strdup(path + strlen(path) - PATH_MAX);
        free_wiped(path);
        path = end;
    }
    directory->directory->last_path = path;
}
