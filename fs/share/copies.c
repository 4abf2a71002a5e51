#include "fs/share/copies.h"

#include <inttypes.h>
#include <linux/limits.h>
#include <unistd.h>

#include "common/allocator.h"
#include "common/text/parse.h"
#include "fs/share/state.h"

#define PAGE_RECORDS 4096

/* Dropping the cached pages of a larger value is slow, and is left to the reaper by removing its
 * node. */
#define MOST_OVERWRITTEN_BYTES (4 * 1024 * 1024)

/* Well beyond the kernel's lease on attributes, so by then it has asked for them undisturbed. */
#define SIZE_DOUBT SECOND

#define FILE_MODE      (S_IFREG | 0644)
#define DIRECTORY_MODE (S_IFDIR | 0755)

struct copy {
    uint64_t id; /* A record with another id was that of a node which had the slot before. */
    int64_t doubted_until_ns; /* or 0: see copy_prepare_open */
    uint32_t epoch;
    bool is_hollow;
    bool was_resized;
    bool expects_echo;
};

void copies_begin(struct fs *fs)
{
    fs->share->copies.epoch = 1;
}

void copies_free(struct fs *fs)
{
    const struct copies *copies = &fs->share->copies;

    for (size_t i = 0; i < copies->page_count; i++)
        free(copies->pages[i]);
    free(copies->pages);
}

static struct copy *slot_of(const struct fs *fs, const struct node *node)
{
    const struct copies *copies = &fs->share->copies;
    const size_t page = node_slot(node) / PAGE_RECORDS;

    if (page >= copies->page_count || !copies->pages[page])
        return NULL;
    return &copies->pages[page][node_slot(node) % PAGE_RECORDS];
}

static struct copy *find_record(const struct fs *fs, const struct node *node)
{
    struct copy *copy = slot_of(fs, node);
    return copy && copy->id == node_id(node) ? copy : NULL;
}

/* Returns null if memory ran out. */
static struct copy *make_record(struct fs *fs, const struct node *node)
{
    struct copies *copies = &fs->share->copies;
    const size_t page = node_slot(node) / PAGE_RECORDS;

    if (page >= copies->page_count) {
        struct copy **pages = reallocarray(copies->pages, page + 1, sizeof *pages);
        if (!pages)
            return NULL;
        for (copies->pages = pages; copies->page_count <= page;)
            pages[copies->page_count++] = NULL;
    }
    if (!copies->pages[page])
        copies->pages[page] = calloc(PAGE_RECORDS, sizeof(struct copy));

    struct copy *copy = slot_of(fs, node);
    if (copy && copy->id != node_id(node))
        *copy = (struct copy){.id = node_id(node)};
    return copy;
}

bool copy_is_shared(const struct node *node)
{
    for (; node && node_id(node) != STORE_ROOT_ID; node = node_parent(node)) {
        if (node_fixture(node) || !node_parent(node) || name_is_private(node_base_name(node)))
            return false;
    }
    return node != NULL;
}

bool copy_name_is_shared(const struct node *parent, const char *name)
{
    return copy_is_shared(parent) && !name_is_private(name) &&
           !(node_id(parent) == STORE_ROOT_ID && strcmp(name, CONTROL_NAME) == 0);
}

int copy_path(const struct node *node, const char *name, char path[static PATH_MAX])
{
    char *start = path + PATH_MAX;

    for (; node_id(node) != STORE_ROOT_ID; node = node_parent(node)) {
        const size_t length = strlen(node_base_name(node));

        if ((size_t)(start - path) <= length)
            return -ENAMETOOLONG;
        start -= length + 1;
        *(char *)mempcpy(start, node_base_name(node), length) = '/';
    }
    const size_t size = (size_t)(path + PATH_MAX - start);
    memmove(path, start, size);
    path[size ? size - 1 : 0] = '\0';
    return name ? path_append(path, name) : 0;
}

/* Follows the names of `path` up to `end`. */
static struct node *walk(const struct fs *fs, const char *path, const char *end)
{
    struct node *node = store_find(fs->store, STORE_ROOT_ID);

    while (node && path < end) {
        char name[NAME_MAX + 1];
        const size_t length = MIN(strcspn(path, "/"), NAME_MAX);

        *(char *)mempcpy(name, path, length) = '\0';
        node = store_peek(fs->store, node, name);
        path += length + 1;
    }
    return node;
}

struct node *copy_find(const struct fs *fs, const char *path)
{
    return walk(fs, path, strchr(path, '\0'));
}

struct node *copy_find_parent(const struct fs *fs, const char *path)
{
    struct node *node = walk(fs, path, path_base_name(path));
    return node && S_ISDIR(node_mode(node)) ? node : NULL;
}

bool copy_is_fresh(const struct fs *fs, const struct node *node)
{
    const struct copy *copy = find_record(fs, node);
    return copy && copy->epoch == fs->share->copies.epoch;
}

bool copy_is_hollow(const struct fs *fs, const struct node *node)
{
    const struct copy *copy = find_record(fs, node);
    return copy && copy->is_hollow;
}

void copy_mark_fresh(struct fs *fs, const struct node *node)
{
    struct copy *copy = make_record(fs, node);

    if (copy && link_is_up(fs))
        copy->epoch = fs->share->copies.epoch;
}

void copy_mark_stale(struct fs *fs, const struct node *node)
{
    if (!copy_is_fresh(fs, node))
        return;
    struct copy *copy = find_record(fs, node);
    copy->epoch = 0;
    if (copy->doubted_until_ns)
        copy->doubted_until_ns = fs->now.boot_ns + SIZE_DOUBT;
    notify_invalidate_attributes(fs, node);
}

void copies_mark_all_stale(struct fs *fs)
{
    struct copies *copies = &fs->share->copies;

    copies->epoch = copies->epoch % UINT32_MAX + 1;
}

void copy_mark_solid(struct fs *fs, const struct node *node)
{
    struct copy *copy = find_record(fs, node);

    if (copy)
        copy->is_hollow = false;
}

void copy_expect_echo(struct fs *fs, const struct node *node)
{
    struct copy *copy = make_record(fs, node);

    if (copy)
        copy->expects_echo = true;
}

void copy_set_deadline(struct fs *fs, struct node *node, int64_t deadline_ns)
{
    char date[TIME_TEXT_SIZE];

    /* These fail only if it has no deadline to remove, or is dead already. */
    if (deadline_ns == NEVER) {
        if (store_deadline(fs->store, node) != NEVER)
            (void)store_remove_attribute(fs->store, node, ATTRIBUTE_TTL);
        return;
    }
    const int64_t left_ns = MIN(MAX(deadline_ns - fs->now.boot_ns, 0), LONGEST_DURATION);
    snprintf(date, sizeof date, "+%" PRId64 ".%09" PRId64, left_ns / SECOND, left_ns % SECOND);
    (void)store_set_attribute(fs->store, node, ATTRIBUTE_EXPIRES, date, strlen(date), 0);
}

/* What is installed is of a bounded size, and there is no request to yield, so it has no turn. */
static bool begin_installing(struct fs *fs)
{
    const bool was_installing = fs->share->copies.is_installing;

    fs->share->copies.is_installing = true;
    store_begin_turn(fs->store, HOUR);
    return was_installing;
}

static int end_installing(struct fs *fs, bool was_installing, int error)
{
    fs->share->copies.is_installing = was_installing;
    return error;
}

/*
 * Expiry takes a directory's whole tree away in steps. It also leaves a held file its name, so that
 * the truncating open that it is held for makes the key anew.
 */
void copy_discard(struct fs *fs, struct node *node)
{
    const bool was_installing = begin_installing(fs);

    if (S_ISDIR(node_mode(node)) || node_holds(node))
        copy_set_deadline(fs, node, 0);
    else
        store_discard(fs->store, node);
    end_installing(fs, was_installing, 0);
}

struct comparison {
    const char *bytes;
    bool is_equal;
};

static void compare_parts(void *context, const struct iovec *parts, int count)
{
    struct comparison *comparison = context;

    for (int i = 0; i < count; comparison->bytes += parts[i++].iov_len)
        comparison->is_equal &= memcmp(comparison->bytes, parts[i].iov_base, parts[i].iov_len) == 0;
}

static bool has_value(const struct fs *fs, const struct node *node, const struct remote_file *file)
{
    struct comparison comparison = {file->bytes, true};

    if (!file->bytes || copy_is_hollow(fs, node) || node_size(node) != file->size)
        return false;
    if (file->size > 0)
        store_read(node, 0, file->size, compare_parts, &comparison);
    return comparison.is_equal;
}

static int64_t modification_time(const struct node *node)
{
    struct stat status;

    store_stat(node, &status);
    return time_from_timespec(status.st_mtim);
}

/* Opening and closing it tells the store that the change is over, and needs no event. */
static int write_quietly(struct fs *fs, struct node *node, const char *bytes, size_t length,
                         uint64_t offset, int64_t mtime_ns)
{
    store_handle handle;
    const int error = store_open(fs->store, node, O_WRONLY, &handle);
    if (error)
        return error;

    const ssize_t written =
        length ? store_write(fs->store, node, HANDLE_WRITES, bytes, length, (off_t)offset) : 0;
    (void)store_change(fs->store, node, &(struct metadata_change){.mtime_ns = &mtime_ns});
    store_close(fs->store, node, handle);
    if (written < 0)
        return (int)written;
    return (size_t)written == length ? 0 : -ENOMEM;
}

int copy_write(struct fs *fs, struct node *node, const char *bytes, size_t length, uint64_t offset)
{
    const bool was_installing = begin_installing(fs);
    const int error = write_quietly(fs, node, bytes, length, offset, modification_time(node));

    return end_installing(fs, was_installing, error);
}

static int resize(const struct fs *fs, struct node *node, uint64_t size)
{
    return store_change(fs->store, node, &(struct metadata_change){.size = &(off_t){(off_t)size}});
}

/* For a held node that nobody can be reading. A value that does not fit leaves it hollow. */
static int overwrite(struct fs *fs, struct node *node, const struct remote_file *file, bool is_new)
{
    struct copy *copy = make_record(fs, node);
    if (!copy)
        return -ENOMEM;

    const bool is_same_size = node_size(node) == file->size;
    const bool is_probably_same =
        is_same_size && (copy->expects_echo || (copy->is_hollow && copy_is_fresh(fs, node)));
    const int64_t mtime_ns = is_probably_same ? modification_time(node) : fs->now.wall_ns;

    copy->was_resized |= !is_same_size && !is_new;
    if (copy->was_resized || copy->doubted_until_ns)
        copy->doubted_until_ns = fs->now.boot_ns + SIZE_DOUBT;
    copy->is_hollow = true;
    int error = resize(fs, node, 0);
    if (!error && file->bytes)
        copy->is_hollow = write_quietly(fs, node, file->bytes, file->size, 0, mtime_ns) != 0;
    if (!error && copy->is_hollow)
        error = resize(fs, node, file->size);
    if (!error && copy->is_hollow)
        error = write_quietly(fs, node, NULL, 0, 0, mtime_ns);
    return error;
}

/* Plain attributes and pins are local, so they outlast a change of the value. */
static void copy_attributes(const struct fs *fs, const struct node *from, struct node *to)
{
    char names[XATTR_LIST_MAX];
    char value[XATTR_SIZE_MAX];
    const ssize_t size = store_list_attributes(fs->store, from, names, sizeof names);

    for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1) {
        const ssize_t length = store_get_attribute(fs->store, from, name, value, sizeof value);

        if (length >= 0 && strcmp(name, ATTRIBUTE_EXPIRES) != 0)
            (void)store_set_attribute(fs->store, to, name, value, (size_t)length, 0);
        explicit_bzero(value, (size_t)MAX(length, 0));
    }
}

/* Makes a node, which is held, in place of `old`. */
static int make_node(struct fs *fs, const char *path, mode_t mode, struct node *old,
                     struct node **node)
{
    const bool succeeds_old = old && S_ISREG(node_mode(old)) && S_ISREG(mode);
    const struct node_spec spec = {
        .mode = succeeds_old ? node_mode(old) : mode,
        .uid = succeeds_old ? node_uid(old) : getuid(),
        .gid = succeeds_old ? node_gid(old) : getgid(),
        .opens_at_once = true,
    };

    if (succeeds_old) {
        store_hold(fs->store, old);
        store_discard(fs->store, old);
    } else if (old) {
        copy_discard(fs, old);
    }
    struct node *parent = copy_find_parent(fs, path);
    const int error =
        parent ? store_create(fs->store, parent, path_base_name(path), &spec, node) : -ENOENT;
    if (!error)
        store_hold(fs->store, *node);
    if (!error && succeeds_old)
        copy_attributes(fs, old, *node);
    if (succeeds_old)
        store_unhold(fs->store, old);
    return error;
}

/*
 * Those who have the old value open keep it, as after a rename. A smaller value gets a new node
 * too, since no notification can lower the size that the kernel has. But a node that is hollow or
 * held has a caller on the way to it, whom a second ESTALE would fail.
 */
static bool can_overwrite(const struct fs *fs, const struct node *node, uint64_t size)
{
    const struct copy *copy = find_record(fs, node);

    if (copy && copy->is_hollow)
        return true;
    if (node_opens(node) || node_holds(node))
        return !node_opens(node);
    return size >= node_size(node) &&
           (node_size(node) <= MOST_OVERWRITTEN_BYTES || (copy && copy->expects_echo));
}

static int install_file(struct fs *fs, const char *path, const struct remote_file *file)
{
    struct node *node = copy_find(fs, path);
    const bool is_file = node && S_ISREG(node_mode(node));
    const bool is_same = is_file && has_value(fs, node, file);
    const bool stays = is_same || (is_file && can_overwrite(fs, node, file->size));
    int error = 0;

    if (stays)
        store_hold(fs->store, node);
    else if ((error = make_node(fs, path, FILE_MODE, node, &node)) != 0)
        return error;

    if (!is_same)
        error = overwrite(fs, node, file, !stays);
    if (error) {
        store_discard(fs->store, node);
    } else {
        copy_set_deadline(fs, node, file->deadline_ns);
        copy_mark_stale(fs, node);
    }
    if (stays && !is_same && !node_opens(node))
        notify_invalidate_pages(fs, node);
    else if (stays && !is_same)
        notify_invalidate_attributes(fs, node);
    if (find_record(fs, node))
        find_record(fs, node)->expects_echo = false;
    store_unhold(fs->store, node);
    return error;
}

int copy_install_file(struct fs *fs, const char *path, const struct remote_file *file)
{
    const bool was_installing = begin_installing(fs);
    return end_installing(fs, was_installing, install_file(fs, path, file));
}

/* A marker whose text is no duration gives no TTL. */
static int set_default_ttl(struct fs *fs, struct node *directory, const char *ttl)
{
    char text[TIME_TEXT_SIZE];
    int64_t ttl_ns = 0;

    (void)parse_duration(ttl, &ttl_ns);
    if (node_id(directory) == STORE_ROOT_ID) {
        fs->share->copies.root_has_ttl = ttl_ns != 0;
        if (ttl_ns == 0)
            ttl_ns = fs->options.root_defaults.ttl_ns;
    }
    if (ttl_ns == 0) {
        (void)store_remove_attribute(fs->store, directory, ATTRIBUTE_TTL); /* It may have none. */
        return 0;
    }
    format_duration(ttl_ns, text);
    return store_set_attribute(fs->store, directory, ATTRIBUTE_TTL, text, strlen(text), 0);
}

int copy_install_directory(struct fs *fs, const char *path, const char *ttl)
{
    const bool was_installing = begin_installing(fs);
    struct node *node = copy_find(fs, path);
    int error = 0;

    if (node && S_ISDIR(node_mode(node)))
        store_hold(fs->store, node);
    else
        error = make_node(fs, path, DIRECTORY_MODE, node, &node);
    if (!error) {
        error = set_default_ttl(fs, node, ttl);
        copy_mark_stale(fs, node);
        store_unhold(fs->store, node);
    }
    return end_installing(fs, was_installing, error);
}

/*
 * The kernel ignores a reply with the new size if an invalidation overtakes it, and would then pad
 * a cached read with zeros, or cut it short. So for a while after a copy has been resized in place,
 * its readers bypass the cache.
 */
void copy_prepare_open(struct fs *fs, const struct node *node, struct fuse_file_info *file)
{
    struct copy *copy = find_record(fs, node);

    if (!copy || !copy->doubted_until_ns || copy->is_hollow)
        return;
    if (copy->was_resized) {
        if (!node_opens(node))
            page_cache_push_size(fs, node);
        notify_invalidate_attributes(fs, node);
    } else if (fs->now.boot_ns >= copy->doubted_until_ns && copy_is_fresh(fs, node)) {
        copy->doubted_until_ns = 0;
    }
    copy->was_resized = false;
    file->direct_io = copy->doubted_until_ns != 0;
}

void copies_keep_directories(struct fs *fs, const char *path)
{
    for (const struct node *node = copy_find_parent(fs, path); node; node = node_parent(node)) {
        char directory[PATH_MAX];
        char key[KEY_SIZE];
        char ttl[TIME_TEXT_SIZE] = "";
        struct command command;

        if (copy_path(node, NULL, directory) != 0 ||
            (!*directory && !fs->share->copies.root_has_ttl))
            continue;
        (void)store_get_attribute(fs->store, node, ATTRIBUTE_TTL, ttl, sizeof ttl - 1);
        COMMAND_BEGIN(&command, "SET", key_for(fs, directory, true, key), ttl, "NX");
        link_tell(fs, &command);
    }
}
