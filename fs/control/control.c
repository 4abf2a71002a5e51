#include "fs/control/control.h"

#include <poll.h>
#include <unistd.h>

#include "fs/control/stats.h"
#include "fs/fs.h"
#include "fs/ops/access.h"

static const struct control_file control_files[] = {
    {"stats", S_IFREG | 0444, CONTROL_STATS},
    {CONTROL_BUDGETS_NAME, S_IFREG | 0444, CONTROL_BUDGETS},
    {"events", S_IFREG | 0400, CONTROL_EVENTS},
    {CONTROL_LOCK_NAME, S_IFREG | 0666, CONTROL_LOCK},
    {CONTROL_STAGING_NAME, S_IFDIR | 0700, FIXTURE_STAGING},
};

static void print_text(fuse_req_t request, const struct node *node, FILE *out)
{
    const struct fs *fs = fs_of(request);

    if (node_fixture(node) == CONTROL_STATS)
        stats_print(fs, out);
    else if (node_fixture(node) == CONTROL_BUDGETS)
        stats_print_budgets(request, out);
    else if (node_fixture(node) == CONTROL_SETTING)
        option_find(node_base_name(node))->print(&fs->options, out);
}

static void *handle_of(const struct fuse_file_info *file)
{
    return (void *)(uintptr_t)file->fh;
}

bool control_has_text(const struct node *node)
{
    return node_fixture(node) && S_ISREG(node_mode(node)) && node_fixture(node) != CONTROL_LOCK;
}

/*
 * The text is made only at the open, so the size is a page, as in sysfs. It must not be less than
 * the text's: sendfile and splice read no further than the size.
 */
void control_stat(const struct fs *fs, const struct node *node, struct stat *status)
{
    const size_t lines = node_fixture(node) == CONTROL_BUDGETS ? store_budget_count(fs->store) : 0;

    status->st_size = (off_t)(4096 + lines * STATS_LONGEST_BUDGET_LINE);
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
    file->direct_io = true; /* The text differs from one open to the next. */
    file->nonseekable = node_fixture(node) == CONTROL_EVENTS;
    file->fh = node_fixture(node) == CONTROL_EVENTS
                   ? (uintptr_t)events_open(fs)
                   : (uintptr_t)snapshot_new(request, node, print_text);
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
    /*
     * sendfile reads through the page cache, which cannot carry a stream. Such a read has no lock
     * owner, and refusing it sends the caller back to plain reads.
     */
    if (node_fixture(node) == CONTROL_EVENTS && file->lock_owner == 0) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    if (node_fixture(node) == CONTROL_EVENTS) {
        events_read(request, handle_of(file), size, !(file->flags & O_NONBLOCK));
        return;
    }
    snapshot_read(request, handle_of(file), size, offset);
}

void control_write(fuse_req_t request, const struct node *node, const char *data, size_t size,
                   off_t offset)
{
    if (offset > 0 && size == 1 && *data == '\n') /* Some write the newline on its own. */
        fuse_reply_write(request, size);
    else if (node_fixture(node) == CONTROL_SETTING)
        settings_write(request, option_find(node_base_name(node)), data, size);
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

/* One ENOSYS would turn POLL off for the whole mount, so every file answers it. */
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

static void count_run(fuse_req_t request, const struct node *node, const void *input)
{
    struct run_report report;

    memcpy(&report, input, sizeof report);
    const int error = store_count_run(fs_of(request)->store, node, report);
    if (error)
        fuse_reply_err(request, -error);
    else
        fuse_reply_ioctl(request, 0, NULL, 0);
}

static void op_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument,
                     struct fuse_file_info *file, unsigned flags, const void *input,
                     size_t input_size, size_t output_size)
{
    (void)argument, (void)file, (void)flags, (void)output_size;
    const struct node *node = store_find(fs_of(request)->store, id);

    if (command == CONTROL_COUNT_RUN && node && input_size == sizeof(struct run_report))
        count_run(request, node, input);
    else if (command != CONTROL_END_EVENTS || !node || !node_fixture(node))
        fuse_reply_err(request, ENOTTY);
    else if (!access_is_owner(request))
        fuse_reply_err(request, EPERM);
    else
        fuse_reply_ioctl(request, events_end(fs_of(request)), NULL, 0);
}

void add_control_operations(struct fuse_lowlevel_ops *operations)
{
    operations->poll = op_poll;
    operations->ioctl = op_ioctl;
}

int control_add(struct store *store, struct node *parent, struct control_file file, uid_t owner,
                gid_t group, struct node **node)
{
    const struct node_spec spec = {.mode = file.mode, .uid = owner, .gid = group};
    return store_add_fixture(store, parent, file.name, &spec, file.tag, node);
}

int control_create(struct fs *fs)
{
    const struct control_file top = {CONTROL_NAME, S_IFDIR | 0555, CONTROL_DIRECTORY};
    const uid_t owner = getuid();
    const gid_t group = getgid();
    struct node *directory;
    struct node *node;

    int error =
        control_add(fs->store, store_find(fs->store, STORE_ROOT_ID), top, owner, group, &directory);
    for (size_t i = 0; i < COUNT_OF(control_files) && !error; i++) {
        struct control_file file = control_files[i];

        file.mode |= fs->share && file.tag == CONTROL_LOCK ? CONTROL_SHARED_MARK : 0;
        error = control_add(fs->store, directory, file, owner, group, &node);
    }
    for (const struct mount_option *option = mount_options; option->name && !error; option++) {
        const struct control_file file = {option->name, S_IFREG | 0644, CONTROL_SETTING};
        error = option->print ? control_add(fs->store, directory, file, owner, group, &node) : 0;
    }
    return error;
}
