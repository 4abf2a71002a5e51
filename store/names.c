#include "store/names.h"

#include <assert.h>
#include <limits.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "store/cost.h"

/* The tail of an entry, for looking one up. */
struct key {
    const struct node *parent;
    char name[NAME_MAX];
};

static_assert(offsetof(struct entry, name) - offsetof(struct entry, parent) ==
                  offsetof(struct key, name),
              "an entry ends with its key");

static unsigned key_length(size_t name_length)
{
    return (unsigned)(offsetof(struct key, name) + name_length);
}

static unsigned hash_of(const struct names *names, const void *key, unsigned length)
{
    return (unsigned)XXH3_64bits_withSeed(key, length, names->seed);
}

/* uthash takes its buckets from the low bits. */
static unsigned table_of(unsigned hash)
{
    return hash / (UINT_MAX / NAME_TABLES + 1);
}

struct entry *names_find(const struct names *names, const struct node *parent, const char *name)
{
    const size_t name_length = strlen(name);
    const unsigned length = key_length(name_length);
    struct key key;
    struct entry *entry;

    assert(name_length <= sizeof key.name);
    key.parent = parent;
    memcpy(key.name, name, name_length);
    const unsigned hash = hash_of(names, &key, length);
    HASH_FIND_BYHASHVALUE(hh, names->tables[table_of(hash)], &key, length, hash, entry);
    return entry;
}

struct entry *names_add(struct names *names, struct node *parent, const char *name)
{
    const size_t name_length = strlen(name);
    struct entry *entry = malloc(sizeof *entry + name_length + 1);
    if (!entry)
        return NULL;
    *entry = (struct entry){.parent = parent};
    memcpy(entry->name, name, name_length + 1);

    const char *key = (const char *)entry + offsetof(struct entry, parent);
    const unsigned length = key_length(name_length);
    const unsigned hash = hash_of(names, key, length);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, names->tables[table_of(hash)], key, length, hash, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    return entry;
}

void names_delete(struct names *names, struct entry *entry)
{
    struct entry **table = &names->tables[table_of(entry->hh.hashv)];

    HASH_DELETE(hh, *table, entry);
    free(entry);
}

uint32_t names_cost(const char *name)
{
    const uint64_t entry_cost = allocation_cost(sizeof(struct entry) + strlen(name) + 1);
    return (uint32_t)(entry_cost + sizeof(UT_hash_bucket));
}
