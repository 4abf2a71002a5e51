/* The control directory. Its nodes are the store's fixtures; what they hold is made here. */
#include "common/protocol.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "common/text/escape.h"
#include "fs/fs.h"

#define MOST_CONTROL_FILES 128

enum control_tag {
    CONTROL_DIRECTORY = FIXTURE_STAGING + 1,
    CONTROL_STATS,
    CONTROL_EVENTS,
    CONTROL_LOCK,
    CONTROL_SETTING,
};

static const struct control_file {
    const char *name;
    mode_t mode;
    uint8_t tag;
} control_files[] = {
    {"stats", S_IFREG | 0444, CONTROL_STATS},
    {"events", S_IFREG | 0400, CONTROL_EVENTS},
    {CONTROL_LOCK_NAME, S_IFREG | 0666, CONTROL_LOCK},
    {CONTROL_STAGING_NAME, S_IFDIR | 0700, FIXTURE_STAGING},
};

/* What one open of a control file reads. */
struct snapshot {
    char *text;
    size_t length;
    struct snapshot *prev, *next;
};

static void print_persist_stats(const struct fs *fs, FILE *out)
{
    const struct persist_counters counters = writer_counters(fs);
    char error[CONTROL_ERROR_SIZE] = CONTROL_NO_ERROR;
    char path[ESCAPED_SIZE(PATH_MAX)];

    if (writer_error(&fs->writer))
        writer_explain(&fs->writer, error);
    escape_text(fs->writer.path, path);
    fprintf(out, "persist_file %s\npersist_error %s\n", path, error);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    PERSIST_COUNTERS(X)
#undef X
}

static void print_stats(const struct fs *fs, FILE *out)
{
    const struct counters counters = store_report(fs->store);

    fprintf(out, "version " TTLFS_VERSION "\npid %d\npid_namespace %" PRId64 "\npolicy %s\n",
            getpid(), fs->pid_namespace, store_settings(fs->store)->policy->name);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    STORE_COUNTERS(X)
#undef X
    if (fs->writer.persist)
        print_persist_stats(fs, out);
}

static void snapshot_free(struct fs *fs, struct snapshot *snapshot)
{
    DL_DELETE(fs->snapshots, snapshot);
    free(snapshot->text);
    free(snapshot);
}

static struct snapshot *snapshot_new(struct fs *fs, const struct node *node)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    DL_APPEND(fs->snapshots, snapshot);

    FILE *out = open_memstream(&snapshot->text, &snapshot->length);
    if (out) {
        if (node_fixture(node) == CONTROL_STATS)
            print_stats(fs, out);
        else if (node_fixture(node) == CONTROL_SETTING)
            option_find(node_base_name(node))->print(&fs->options, out);
        const bool failed = ferror(out);
        if (fclose(out) == 0 && !failed)
            return snapshot;
    }
    snapshot_free(fs, snapshot);
    return NULL;
}

static void *handle_of(const struct fuse_file_info *file)
{
    return (void *)(uintptr_t)file->fh;
}

bool control_has_text(const struct node *node)
{
    return node_fixture(node) && S_ISREG(node_mode(node)) && node_fixture(node) != CONTROL_LOCK;
}

bool control_is_personal(const struct node *node)
{
    return node_fixture(node) == FIXTURE_STAGING ||
           (node_fixture(node) == CONTROL_LOCK && !(node_mode(node) & S_IWOTH));
}

/* A page, as in sysfs. sendfile and splice read no further than the size, and then correct it. */
void control_stat(struct stat *status)
{
    status->st_size = 4096;
    status->st_blocks = 8;
}

void control_open(fuse_req_t request, struct node *node, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const bool writes = (file->flags & O_ACCMODE) != O_RDONLY || file->flags & O_TRUNC;

    if (writes && !(node_mode(node) & S_IWUSR)) {
        fuse_reply_err(request, EACCES); /* Root is not stopped by the mode. */
        return;
    }
    if (node_fixture(node) == CONTROL_EVENTS && events_count(fs) == MOST_EVENT_READERS) {
        fuse_reply_err(request, EUSERS);
        return;
    }
    if (store_open_node(fs->store, node) != 0) {
        fuse_reply_err(request, ENFILE);
        return;
    }
    file->direct_io = true; /* Each open reads something else. */
    file->nonseekable = node_fixture(node) == CONTROL_EVENTS;
    file->fh = node_fixture(node) == CONTROL_EVENTS ? (uintptr_t)events_open(fs)
                                                    : (uintptr_t)snapshot_new(fs, node);
    if (file->fh) {
        fuse_reply_open(request, file);
        return;
    }
    store_close_node(fs->store, node);
    fuse_reply_err(request, ENOMEM);
}

void control_read(fuse_req_t request, const struct node *node, size_t size, off_t offset,
                  const struct fuse_file_info *file)
{
    /* A read for the page cache has no owner. Refusing it sends sendfile's caller back to read. */
    if (node_fixture(node) == CONTROL_EVENTS && file->lock_owner == 0) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    if (node_fixture(node) == CONTROL_EVENTS) {
        events_read(request, handle_of(file), size, !(file->flags & O_NONBLOCK));
        return;
    }
    const struct snapshot *snapshot = handle_of(file);
    const size_t start = (size_t)MIN((uint64_t)offset, snapshot->length);
    fuse_reply_buf(request, snapshot->text + start, MIN(size, snapshot->length - start));
}

void control_write(fuse_req_t request, const struct node *node, const char *data, size_t size,
                   off_t offset)
{
    if (offset > 0 && size == 1 && *data == '\n') /* Some programs write a line in two. */
        fuse_reply_write(request, size);
    else if (node_fixture(node) == CONTROL_SETTING)
        tune(request, option_find(node_base_name(node)), data, size);
    else
        fuse_reply_err(request, EPERM);
}

void control_release(fuse_req_t request, struct node *node, const struct fuse_file_info *file)
{
    if (node_fixture(node) == CONTROL_EVENTS)
        events_close(fs_of(request), handle_of(file));
    else
        snapshot_free(fs_of(request), handle_of(file));
    store_close_node(fs_of(request)->store, node);
    fuse_reply_err(request, 0);
}

/* Refusing this once would turn it off for the whole mount, so every file answers. */
static void op_poll(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
                    struct fuse_pollhandle *waiter)
{
    const struct node *node = store_find(fs_of(request)->store, id);

    if (node && node_fixture(node) == CONTROL_EVENTS) {
        fuse_reply_poll(request, events_poll(handle_of(file), waiter) ? POLLIN | POLLRDNORM : 0);
        return;
    }
    if (waiter)
        fuse_pollhandle_destroy(waiter);
    fuse_reply_poll(request, POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM);
}

static void op_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument,
                     struct fuse_file_info *file, unsigned flags, const void *input,
                     size_t input_size, size_t output_size)
{
    (void)argument, (void)file, (void)flags, (void)input, (void)input_size, (void)output_size;
    const struct node *node = store_find(fs_of(request)->store, id);
    const uid_t caller = fuse_req_ctx(request)->uid;

    if (command != CONTROL_END_EVENTS || !node || !node_fixture(node))
        fuse_reply_err(request, ENOTTY);
    else if (caller != getuid() && caller != 0)
        fuse_reply_err(request, EPERM);
    else
        fuse_reply_ioctl(request, events_end(fs_of(request)), NULL, 0);
}

void add_control_operations(struct fuse_lowlevel_ops *operations)
{
    operations->poll = op_poll;
    operations->ioctl = op_ioctl;
}

/* Whether the name is the prefix and then a user's number, as printf would spell it. */
static bool names_user(const char *name, const char *prefix, uid_t *user)
{
    char spelled[NAME_MAX];

    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    *user = (uid_t)strtoul(name + strlen(prefix), NULL, 10);
    snprintf(spelled, sizeof spelled, "%s%u", prefix, *user);
    return strcmp(name, spelled) == 0;
}

bool control_reserves(fuse_req_t request, const char *name)
{
    const uid_t caller = fuse_req_ctx(request)->uid;
    uid_t user;

    return names_user(name, RUN_HOME, &user) && user != caller && caller != 0 && caller != getuid();
}

static int add(struct store *store, struct node *parent, struct control_file file, uid_t owner,
               gid_t group, struct node **node)
{
    const struct node_spec spec = {.mode = file.mode, .uid = owner, .gid = group};
    return store_add_fixture(store, parent, file.name, &spec, file.tag, node);
}

/* Root can look up any user's lock, so those that nobody has open go once there are many. */
static void drop_unused_locks(struct store *store, const struct node *top)
{
    uint64_t position = LISTING_START;
    const struct dentry *entry;

    if (node_size(top) < MOST_CONTROL_FILES)
        return;
    while (store_list(store, top, &position, &entry) == 0 && entry) {
        struct node *node = dentry_node(entry);

        if (node_fixture(node) == CONTROL_LOCK && control_is_personal(node) && !node_opens(node) &&
            !node_holds(node))
            store_remove_fixture(store, node);
    }
}

static int find_or_add(struct store *store, struct node *parent, struct control_file file,
                       uid_t owner, gid_t group, struct node **node)
{
    if (store_lookup(store, parent, file.name, node, &(bool){false}) == 0)
        return 0;
    if (file.tag == CONTROL_LOCK)
        drop_unused_locks(store, parent);
    return add(store, parent, file, owner, group, node);
}

int control_lookup(fuse_req_t request, struct node *parent, const char *name, struct node **node)
{
    struct store *store = fs_of(request)->store;
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    const bool is_top = node_fixture(parent) == CONTROL_DIRECTORY;
    char private_name[32];
    uid_t user;

    if (is_top && strcmp(name, CONTROL_OWN_LOCK) == 0) {
        snprintf(private_name, sizeof private_name, CONTROL_USER_LOCK "%u", caller->uid);
        name = private_name;
    }
    if (is_top && names_user(name, CONTROL_USER_LOCK, &user)) {
        const struct control_file lock = {name, S_IFREG | 0600, CONTROL_LOCK};
        const bool may_add = caller->uid == user || caller->uid == 0;

        if (may_add)
            return find_or_add(store, parent, lock, user, caller->gid, node);
        /* Not ENOENT, which the kernel would remember for the lock's owner too. */
        return store_lookup(store, parent, name, node, &(bool){false}) == 0 ? 0 : -EACCES;
    }
    if (!is_top || strcmp(name, CONTROL_STAGING_NAME) != 0 || caller->uid == getuid())
        return store_lookup(store, parent, name, node, &(bool){false});

    /* Writing there evicts, which a user who can write nowhere else must not be able to do. */
    if (caller->uid != 0 && !store_is_shared(store))
        return -EACCES;

    /* Each other user's staging place is kept in the root, under a name that no path can spell. */
    const struct control_file staging = {private_name, S_IFDIR | 0700, FIXTURE_STAGING};

    snprintf(private_name, sizeof private_name, CONTROL_STAGING_NAME "/%u", caller->uid);
    return find_or_add(store, store_find(store, STORE_ROOT_ID), staging, caller->uid, caller->gid,
                       node);
}

int control_create(struct fs *fs)
{
    const struct control_file top = {CONTROL_NAME, S_IFDIR | 0555, CONTROL_DIRECTORY};
    const uid_t owner = getuid();
    const gid_t group = getgid();
    struct node *directory;
    struct node *node;

    fs->pid_namespace = control_pid_namespace();
    int error = add(fs->store, store_find(fs->store, STORE_ROOT_ID), top, owner, group, &directory);
    for (size_t i = 0; i < COUNT_OF(control_files) && !error; i++)
        error = add(fs->store, directory, control_files[i], owner, group, &node);
    for (const struct mount_option *option = mount_options; option->name && !error; option++) {
        const struct control_file file = {option->name, S_IFREG | 0644, CONTROL_SETTING};
        error = option->print ? add(fs->store, directory, file, owner, group, &node) : 0;
    }
    return error;
}

/* An unmount can overtake a RELEASE. */
void control_free(struct fs *fs)
{
    while (fs->snapshots)
        snapshot_free(fs, fs->snapshots);
    while (fs->readers)
        events_close(fs, fs->readers);
}
