#include "fs/share/catalog.h"

#include <stdalign.h>
#include <utlist.h>

#include "common/allocator.h"
#include "fs/share/state.h"

/* One that is not in use is kept for this long, unless there are more than so many. */
#define LINGER         (2 * SECOND)
#define MOST_LINGERING 16

#define BLOCK_BYTES (256 * 1024)

/* Past the first, a catalog takes only its own directory's names. The second is for all together.
 */
#define MOST_DEEP_BYTES (UINT64_C(128) << 20)
#define MOST_BYTES      (UINT64_C(256) << 20)

/* A catalog is retired once it has grown by this many more names than its SCAN found. */
#define MOST_EXTRA_NAMES 10000

/* Entries are cut from blocks, so that a million can be freed at once. */
struct block {
    struct block *next;
    size_t used;
    char bytes[BLOCK_BYTES - 2 * sizeof(size_t)];
};

struct catalog {
    struct call call;
    RB_HEAD(entries, catalog_entry) entries;
    struct block *blocks;
    size_t bytes, count, scanned_count;
    unsigned users;
    int64_t used_ns;
    int error; /* why it lacks names, or 0 */
    bool is_scanning, is_shallow, is_retired;
    struct catalog *prev, *next;
    char directory[];
};

/* Orders by directory and then by name, so that a directory's entries are together. */
static int compare(const struct catalog_entry *a, const struct catalog_entry *b)
{
    return a->name_offset != b->name_offset ? a->name_offset - b->name_offset
                                            : strcmp(a->path, b->path);
}

/* NOLINTNEXTLINE: the macro is libbsd's. */
RB_GENERATE_INTERNAL(entries, catalog_entry, tree, compare, __attribute__((unused)) static)

static size_t name_offset_in(const char *directory)
{
    return *directory ? strlen(directory) + 1 : 0;
}

static void *allocate(struct fs *fs, struct catalog *catalog, size_t size)
{
    struct catalogs *catalogs = &fs->share->catalogs;
    struct block *block = catalog->blocks;

    if (!block || block->used + size > sizeof block->bytes) {
        block = catalogs->bytes < MOST_BYTES ? malloc(sizeof *block) : NULL;
        if (!block)
            return NULL;
        block->used = 0;
        LL_PREPEND(catalog->blocks, block);
        catalog->bytes += sizeof *block;
        catalogs->bytes += sizeof *block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

static void add(struct fs *fs, struct catalog *catalog, const char *path)
{
    const size_t name_offset = (size_t)(path_base_name(path) - path);
    const size_t own_offset = name_offset_in(catalog->directory);
    const size_t size = roundup(offsetof(struct catalog_entry, path) + strlen(path) + 1,
                                alignof(struct catalog_entry));

    if (!*path || name_offset < own_offset || !path_is_within(path, catalog->directory))
        return;
    catalog->is_shallow |= catalog->bytes > MOST_DEEP_BYTES;
    if (catalog->is_shallow && name_offset != own_offset)
        return;

    struct catalog_entry *entry = allocate(fs, catalog, size);
    if (!entry) {
        catalog->error = -ENOMEM;
        catalog->is_retired = true;
        return;
    }
    entry->name_offset = (uint16_t)name_offset;
    memcpy(entry->path, path, strlen(path) + 1);
    if (RB_INSERT(entries, &catalog->entries, entry))
        catalog->blocks->used -= size; /* It was there already. */
    else
        catalog->count++;
}

void catalogs_note(struct fs *fs, const char *path)
{
    for (struct catalog *each = fs->share->catalogs.all; each; each = each->next) {
        if (!each->is_retired)
            add(fs, each, path);
        each->is_retired |=
            !each->is_scanning && each->count > 2 * each->scanned_count + MOST_EXTRA_NAMES;
    }
}

void catalogs_retire(struct fs *fs)
{
    for (struct catalog *each = fs->share->catalogs.all; each; each = each->next)
        each->is_retired = true;
}

static void scan_from(struct fs *fs, struct catalog *catalog, const char *cursor)
{
    struct command command;

    script_begin(fs, &command, script_scan, catalog->directory);
    command_add(&command, cursor);
    command_add_number(&command, KEY_SIZE);
    link_send(fs, &catalog->call, &command);
}

static void take_keys(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct catalog *catalog = CONTAINER_OF(call, struct catalog, call);
    const redisReply *cursor = reply_element(reply, 0);
    const redisReply *key;
    char path[PATH_MAX];

    if (!reply_is(cursor, REDIS_REPLY_STRING))
        catalog->error = error ? error : -EIO;
    for (size_t i = 1; !catalog->error && (key = reply_element(reply, i)); i++) {
        if (reply_is(key, REDIS_REPLY_STRING) &&
            path_from_key(fs->options.share.prefix, key->str, (size_t)key->len, path) !=
                KEY_FOREIGN)
            add(fs, catalog, path);
    }
    if (!catalog->error && !reply_is_text(cursor, "0")) {
        scan_from(fs, catalog, cursor->str);
        return;
    }
    catalog->is_scanning = false;
    catalog->is_retired |= catalog->error != 0;
    catalog->scanned_count = catalog->count;
    catalog->used_ns = fs->now.boot_ns;
    answer_now(fs, catalog, catalog->error ? catalog->error : ANSWER_SCANNED, (uintptr_t)catalog);
}

static struct catalog *start_scan(struct fs *fs, const char *directory)
{
    struct catalog *catalog = calloc(1, sizeof *catalog + strlen(directory) + 1);
    if (!catalog)
        return NULL;

    memcpy(catalog->directory, directory, strlen(directory) + 1);
    catalog->is_scanning = true;
    catalog->call.finish = take_keys;
    DL_PREPEND(fs->share->catalogs.all, catalog);
    drafts_note_all(fs);
    scan_from(fs, catalog, "0");
    fs->share->counters.share_scans++;
    return catalog;
}

/* One that was retired during its SCAN still serves those that waited for it, or they might starve.
 */
static bool covers(const struct catalog *catalog, const char *directory,
                   const struct request_answer *answer)
{
    const bool was_awaited =
        answer->status == ANSWER_SCANNED && answer->subject == (uintptr_t)catalog;

    return (was_awaited || !catalog->is_retired) &&
           (catalog->is_shallow ? strcmp(directory, catalog->directory) == 0
                                : path_is_within(directory, catalog->directory));
}

struct catalog *catalog_acquire(fuse_req_t request, const char *directory)
{
    struct fs *fs = fs_of(request);
    struct catalog *catalog = fs->share->catalogs.all;

    while (catalog && !covers(catalog, directory, &request_state(fs)->answer))
        catalog = catalog->next;
    if (catalog && !catalog->is_scanning) {
        catalog->users++;
        return catalog;
    }
    if (!catalog && !changes_admit(request))
        return NULL;
    if (catalog || (catalog = start_scan(fs, directory)))
        request_await(request, (uintptr_t)catalog, NEVER);
    else
        fuse_reply_err(request, ENOMEM);
    return NULL;
}

void catalog_release(struct fs *fs, struct catalog *catalog)
{
    catalog->users--;
    catalog->used_ns = fs->now.boot_ns;
}

static struct catalog_entry *first_in(struct catalog *catalog, const char *directory)
{
    union {
        struct catalog_entry entry;
        char room[sizeof(struct catalog_entry) + PATH_MAX + 1];
    } least;

    least.entry.name_offset = (uint16_t)name_offset_in(directory);
    snprintf(least.room + offsetof(struct catalog_entry, path), PATH_MAX + 1, "%s%s", directory,
             *directory ? "/" : "");
    return RB_NFIND(entries, &catalog->entries, &least.entry);
}

const struct catalog_entry *catalog_next(struct catalog *catalog, const char *directory,
                                         const struct catalog_entry *previous)
{
    const struct catalog_entry *entry =
        previous ? RB_NEXT(entries, &catalog->entries, (struct catalog_entry *)previous)
                 : first_in(catalog, directory);

    return entry && entry->name_offset == name_offset_in(directory) &&
                   path_is_within(entry->path, directory)
               ? entry
               : NULL;
}

void catalog_classify(struct fs *fs, struct call *call, const struct catalog_entry *const *entries,
                      size_t count)
{
    struct command command;

    script_begin(fs, &command, script_classify, "");
    for (size_t i = 0; i < count; i++)
        command_add(&command, entries[i]->path);
    link_send(fs, call, &command);
}

static void catalog_free(struct fs *fs, struct catalog *catalog)
{
    struct block *block;
    struct block *next;

    LL_FOREACH_SAFE (catalog->blocks, block, next)
        free(block);
    fs->share->catalogs.bytes -= catalog->bytes;
    DL_DELETE(fs->share->catalogs.all, catalog);
    free(catalog);
}

int64_t catalogs_expire(struct fs *fs, int64_t now_ns)
{
    int64_t next_ns = NEVER;
    struct catalog *catalog;
    struct catalog *next;
    int lingering = 0;

    DL_FOREACH_SAFE (fs->share->catalogs.all, catalog, next) {
        if (catalog->users || catalog->is_scanning)
            continue;
        if (catalog->is_retired || now_ns >= catalog->used_ns + LINGER ||
            ++lingering > MOST_LINGERING)
            catalog_free(fs, catalog);
        else
            next_ns = MIN(next_ns, catalog->used_ns + LINGER);
    }
    return next_ns;
}
