/* Telling the client what became of each name. */
#include <string.h>

#include "store/internal.h"

const char *const cause_names[] = {
    [CAUSE_SET] = "set",         [CAUSE_DELETED] = "deleted", [CAUSE_RENAMED] = "renamed",
    [CAUSE_EXPIRED] = "expired", [CAUSE_EVICTED] = "evicted",
};

void event_for_name(const struct store *store, enum cause cause, const struct entry *entry)
{
    if (!entry->parent->fixture)
        store->observer.event(store->observer.context, cause, entry);
}

void event_for_node(const struct store *store, enum cause cause, const struct node *node)
{
    for (const struct entry *name = node->names; name; name = name->next_name)
        event_for_name(store, cause, name);
}

/* Calls `visit` for each part of the path, from the last to the first. */
static void visit_parts(const struct entry *entry, void (*visit)(const char *, void *),
                        void *context)
{
    for (visit(entry->name, context); entry->parent->names; visit(entry->name, context))
        entry = entry->parent->names;
    if (entry->parent->directory->last_path)
        visit(entry->parent->directory->last_path, context);
}

static void measure(const char *part, void *size)
{
    *(size_t *)size += strlen(part) + 1;
}

static void prepend(const char *part, void *context)
{
    char **start = context;
    const size_t length = strlen(part);

    *--*start = '/';
    *start = memcpy(*start - length, part, length);
}

char *store_path(const struct entry *entry)
{
    size_t size = 0;

    visit_parts(entry, measure, &size);
    char *path = malloc(size);
    if (!path)
        return NULL;
    char *start = path + size;
    visit_parts(entry, prepend, &start);
    path[size - 1] = '\0';
    return path;
}
