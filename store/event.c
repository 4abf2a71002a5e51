/* Telling the client what became of each name. */
#include <limits.h>

#include "store/internal.h"

void event_for_name(const struct store *store, enum cause cause, const struct dentry *entry)
{
    if (!entry->parent->fixture)
        store->observer.event(store->observer.context, cause, entry);
}

void event_for_node(const struct store *store, enum cause cause, const struct node *node)
{
    for (uint32_t i = 0; i < node_links(node); i++)
        event_for_name(store, cause, node_name(node, i));
}

/* Writes a part and a slash to end `length` bytes before `end`. Without `end`, only measures. */
static size_t prepend(char *end, size_t length, const char *part)
{
    length += strlen(part) + 1;
    if (end)
        *(char *)mempcpy(end - length, part, strlen(part)) = '/';
    return length;
}

static size_t spell_backwards(const struct dentry *entry, char *end)
{
    size_t length = prepend(end, 0, entry->name);

    while (node_parent(entry->parent)) {
        entry = node_name(entry->parent, 0);
        length = prepend(end, length, entry->name);
    }
    const char *last_path = entry->parent->directory->last_path;
    return last_path ? prepend(end, length, last_path) : length;
}

char *store_path(const struct dentry *entry)
{
    const size_t size = spell_backwards(entry, NULL);
    char *path = malloc(size);

    if (path) {
        spell_backwards(entry, path + size);
        path[size - 1] = '\0';
    }
    return path;
}

void event_remember_path(const struct node *directory)
{
    assert(node_links(directory));
    char *path = store_path(node_name(directory, 0));

    /* It is not charged for, so a path that no system call could take keeps only its end. */
    if (path && strlen(path) > PATH_MAX) {
        char *end = strdup(path + strlen(path) - PATH_MAX);
        free(path);
        path = end;
    }
    directory->directory->last_path = path;
}
