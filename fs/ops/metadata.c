/* Operations on what is known about a file: stat, chmod and their kin, and extended attributes. */
#include <unistd.h>

#include "fs/fs.h"
#include "fs/ops/access.h"
#include "fs/ops/ops.h"
#include "fs/reply.h"

#define BLOCK_BYTES 4096

static void op_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)file;
    const struct node *node = resolve(request, id);
    if (!node)
        return;

    const struct fuse_entry_param entry = lease_entry(fs_of(request), node);
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

static void op_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int fields,
                       struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct node *node = resolve(request, id);
    if (!node)
        return;

    const int64_t atime_ns =
        fields & FUSE_SET_ATTR_ATIME_NOW ? fs->now.wall_ns : time_from_timespec(wanted->st_atim);
    const int64_t mtime_ns =
        fields & FUSE_SET_ATTR_MTIME_NOW ? fs->now.wall_ns : time_from_timespec(wanted->st_mtim);
    const struct metadata_change change = {
        .mode = fields & FUSE_SET_ATTR_MODE ? &wanted->st_mode : NULL,
        .uid = fields & FUSE_SET_ATTR_UID ? &wanted->st_uid : NULL,
        .gid = fields & FUSE_SET_ATTR_GID ? &wanted->st_gid : NULL,
        .size = fields & FUSE_SET_ATTR_SIZE ? &wanted->st_size : NULL,
        .atime_ns = fields & FUSE_SET_ATTR_ATIME ? &atime_ns : NULL,
        .mtime_ns = fields & FUSE_SET_ATTR_MTIME ? &mtime_ns : NULL,
    };
    /* First, because it must judge by the file's old group and not by one that it is given. */
    privileges_drop(request, node);
    struct node *target = file && change.size && !node_fixture(node) ? fills_target(file) : node;
    const int error = store_change(fs->store, target, &change);
    if (error)
        reply_error(request, error);
    else
        reply_changed(request, node);
}

/* Under disk=, the blocks show size=, and the inodes show memory= if that is the nearer limit. */
static uint64_t free_memory(const struct store *store)
{
    if (!disk_of(store))
        return UINT64_MAX;
    const struct disk_counters counters = disk_counters(store);
    return counters.memory_bytes - MIN(counters.memory_used_bytes, counters.memory_bytes);
}

static void op_statfs(fuse_req_t request, fuse_ino_t id)
{
    struct store *store = fs_of(request)->store;
    const struct node *node = store_find(store, id);
    const struct budget_report budget =
        store_report_budget(store, node ? node : store_find(store, STORE_ROOT_ID));
    const struct counters counters = budget.counters;
    const uint64_t free_bytes = counters.size_bytes - MIN(counters.used_bytes, counters.size_bytes);
    const uint64_t free_files = MIN(budget.room_bytes, free_memory(store)) / store_least_key_cost();
    const struct statvfs status = {
        .f_bsize = BLOCK_BYTES,
        .f_frsize = BLOCK_BYTES,
        .f_blocks = counters.size_bytes / BLOCK_BYTES,
        .f_bfree = free_bytes / BLOCK_BYTES,
        .f_bavail = budget.room_bytes / BLOCK_BYTES,
        .f_files = counters.keys + free_files,
        .f_ffree = free_files,
        .f_namemax = NAME_MAX,
    };
    fuse_reply_statfs(request, &status);
}

/*
 * The right to write in a directory is not enough for all its attributes. A budget takes its room
 * from the whole mount, and a date or a unit removes all that is below, whoever owns that.
 */
static bool may_change(fuse_req_t request, const struct node *node, const char *name)
{
    const uid_t caller = fuse_req_ctx(request)->uid;

    if (!S_ISDIR(node_mode(node)) || !store_is_builtin(node, name) || access_is_owner(request))
        return true;
    if (strcasecmp(name, ATTRIBUTE_SIZE) == 0 || strcasecmp(name, ATTRIBUTE_POLICY) == 0)
        return false;
    return caller == node_uid(node) ||
           (strcasecmp(name, ATTRIBUTE_EXPIRES) != 0 && strcasecmp(name, ATTRIBUTE_UNIT) != 0);
}

static void op_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value,
                        size_t length, int flags)
{
    struct node *node = resolve(request, id);
    if (!node)
        return;
    struct store *store = fs_of(request)->store;
    const int error = may_change(request, node, name)
                          ? store_set_attribute(store, node, name, value, length, flags)
                          : -EPERM;
    if (error != -EAGAIN)
        retry_end(request, id);
    reply_status(request, error);
}

static void op_removexattr(fuse_req_t request, fuse_ino_t id, const char *name)
{
    struct node *node = resolve(request, id);
    if (node)
        reply_status(request, may_change(request, node, name)
                                  ? store_remove_attribute(fs_of(request)->store, node, name)
                                  : -EPERM);
}

static ssize_t get_attribute(const struct fs *fs, const struct node *node, const char *name,
                             char *buffer, size_t capacity)
{
    if (strcmp(name, ATTRIBUTE_FILLING) != 0)
        return store_get_attribute(fs->store, node, name, buffer, capacity);
    if (!fills_is_filling(fs, node))
        return -ENODATA;
    if (capacity > 0)
        *buffer = '1';
    return 1;
}

/* Replies with one attribute's value, or with all their names if `name` is null. */
static void read_attributes(fuse_req_t request, fuse_ino_t id, const char *name, size_t capacity)
{
    const struct fs *fs = fs_of(request);
    const struct node *node = resolve(request, id);
    if (!node)
        return;

    char buffer[XATTR_SIZE_MAX];
    capacity = MIN(capacity, sizeof buffer);
    const ssize_t length = name ? get_attribute(fs, node, name, buffer, capacity)
                                : store_list_attributes(fs->store, node, buffer, capacity);
    if (length < 0)
        fuse_reply_err(request, (int)-length);
    else if (capacity == 0)
        fuse_reply_xattr(request, (size_t)length);
    else
        fuse_reply_buf(request, buffer, (size_t)length);
    explicit_bzero(buffer, length < 0 ? capacity : MIN((size_t)length, capacity));
}

static void op_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t capacity)
{
    /* The kernel asks for security.capability before writes, so refuse that without a search. */
    if (store_supports_attribute(name))
        read_attributes(request, id, name, capacity);
    else
        fuse_reply_err(request, EOPNOTSUPP);
}

static void op_listxattr(fuse_req_t request, fuse_ino_t id, size_t capacity)
{
    read_attributes(request, id, NULL, capacity);
}

void add_metadata_operations(struct fuse_lowlevel_ops *operations)
{
    operations->getattr = op_getattr;
    operations->setattr = op_setattr;
    operations->statfs = op_statfs;
    operations->setxattr = op_setxattr;
    operations->getxattr = op_getxattr;
    operations->listxattr = op_listxattr;
    operations->removexattr = op_removexattr;
}
