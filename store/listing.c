/*
 * Reading a directory while it changes. Entries are numbered as they are made and listed newest
 * first, so a removal skips nothing and a listing ends however fast files arrive. Each listing
 * keeps a cursor near where it stopped, so resuming is not a scan.
 */
#include "store/internal.h"

struct listing *store_open_listing(struct store *store, struct node *directory)
{
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return NULL;
    listing->directory = directory;
    DL_APPEND(directory->directory->listings, listing);
    directory->opens++;
    node_refile(store, directory);
    return listing;
}

void store_close_listing(struct store *store, struct listing *listing)
{
    struct node *directory = listing->directory;

    DL_DELETE(directory->directory->listings, listing);
    free(listing);
    directory->opens--;
    node_refile(store, directory);
}

/* The first entry older than `position`. */
static struct entry *seek(const struct listing *listing, uint64_t position)
{
    struct entry *newest = listing->directory->directory->entries;
    if (!newest || position <= LISTING_START)
        return newest;

    struct entry *entry = listing->cursor ? listing->cursor : newest->prev;
    while (entry != newest && entry->prev->position < position)
        entry = entry->prev;
    while (entry && entry->position >= position)
        entry = entry->next;
    return entry;
}

const struct entry *store_list(struct store *store, struct listing *listing, uint64_t position)
{
    if (expire_is_gone(store, listing->directory))
        return NULL;
    listing->cursor = seek(listing, position);

    for (struct entry *entry; (entry = listing->cursor);) {
        /* Step first: the check may free this entry, and other names of its node. */
        listing->cursor = entry->next;
        if (entry_is_listed(entry) && !expire_check(store, entry->node))
            return entry;
    }
    return NULL;
}
