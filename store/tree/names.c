#include "store/tree/names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "common/util.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/*
 * uthash takes only the name as the key. This comparison also checks the directory, against the
 * variable `parent` of the function that searches.
 */
#undef HASH_KEYCMP
#define HASH_KEYCMP(stored, sought, length)                                                        \
    (CONTAINER_OF(stored, const struct dentry, name)->parent != parent ||                          \
     memcmp(stored, sought, length) != 0)

static size_t dentry_bytes(size_t name_length)
{
    return MAX(offsetof(struct dentry, name) + name_length + 1, sizeof(struct dentry));
}

static unsigned hash_of(const struct names *names, const struct node *parent, const char *name,
                        unsigned length)
{
    return (unsigned)XXH3_64bits_withSeed(name, length, names->seed ^ parent->id);
}

/* The high bits choose the table, because uthash chooses the bucket by the low bits. */
static unsigned table_of(unsigned hash)
{
    return hash / (UINT_MAX / NAME_TABLES + 1);
}

struct dentry *names_find(const struct names *names, const struct node *parent, const char *name)
{
    const unsigned length = (unsigned)strlen(name);
    const unsigned hash = hash_of(names, parent, name, length);
    struct dentry *dentry;

    HASH_FIND_BYHASHVALUE(hh, names->tables[table_of(hash)], name, length, hash, dentry);
    return dentry;
}

struct dentry *names_add(struct names *names, struct node *parent, const char *name)
{
    const unsigned length = (unsigned)strlen(name);
    const unsigned hash = hash_of(names, parent, name, length);
    struct dentry *dentry = malloc(dentry_bytes(length));
    if (!dentry)
        return NULL;
    *dentry = (struct dentry){.parent = parent};
    memcpy(dentry->name, name, length + 1);

    HASH_ADD_KEYPTR_BYHASHVALUE(hh, names->tables[table_of(hash)], dentry->name, length, hash,
                                dentry);
    if (!dentry->hh.tbl) {
        free(dentry);
        return NULL;
    }
    return dentry;
}

void names_remove_and_free(struct names *names, struct dentry *dentry)
{
    struct dentry **table = &names->tables[table_of(dentry->hh.hashv)];

    HASH_DELETE(hh, *table, dentry);
    free_wiped(dentry); /* A name can be a secret too, such as a login token. */
}

uint32_t names_cost(size_t name_length)
{
    /* A bucket serves about two dentries, and a directory has up to two cells for each. */
    return (uint32_t)(allocation_cost(dentry_bytes(name_length)) + sizeof(UT_hash_bucket) / 2 +
                      2 * sizeof(uintptr_t));
}
