#include "store/names.h"

#include <limits.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/allocator.h"
#include "common/util.h"

/* uthash knows only the name as the key, so its comparison checks the parent in scope too. */
#undef HASH_KEYCMP
#define HASH_KEYCMP(stored, sought, length)                                                        \
    (CONTAINER_OF(stored, const struct dentry, name)->parent != parent ||                          \
     memcmp(stored, sought, length) != 0)

static size_t entry_bytes(size_t name_length)
{
    return MAX(offsetof(struct dentry, name) + name_length + 1, sizeof(struct dentry));
}

static unsigned hash_of(const struct names *names, const struct node *parent, const char *name,
                        unsigned length)
{
    return (unsigned)XXH3_64bits_withSeed(name, length, names->seed ^ parent->id);
}

/* uthash takes its buckets from the low bits. */
static unsigned table_of(unsigned hash)
{
    return hash / (UINT_MAX / NAME_TABLES + 1);
}

struct dentry *names_find(const struct names *names, const struct node *parent, const char *name)
{
    const unsigned length = (unsigned)strlen(name);
    const unsigned hash = hash_of(names, parent, name, length);
    struct dentry *entry;

    HASH_FIND_BYHASHVALUE(hh, names->tables[table_of(hash)], name, length, hash, entry);
    return entry;
}

struct dentry *names_add(struct names *names, struct node *parent, const char *name)
{
    const unsigned length = (unsigned)strlen(name);
    const unsigned hash = hash_of(names, parent, name, length);
    struct dentry *entry = malloc(entry_bytes(length));
    if (!entry)
        return NULL;
    *entry = (struct dentry){.parent = parent};
    memcpy(entry->name, name, length + 1);

    HASH_ADD_KEYPTR_BYHASHVALUE(hh, names->tables[table_of(hash)], entry->name, length, hash,
                                entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    return entry;
}

void names_delete(struct names *names, struct dentry *entry)
{
    struct dentry **table = &names->tables[table_of(entry->hh.hashv)];

    HASH_DELETE(hh, *table, entry);
    free_wiped(entry); /* A name can be a secret too, as a session's is. */
}

uint32_t names_cost(size_t name_length)
{
    /* A bucket serves about two entries, and a directory has up to two cells for each. */
    return (uint32_t)(allocation_cost(entry_bytes(name_length)) + sizeof(UT_hash_bucket) / 2 +
                      2 * sizeof(uintptr_t));
}
