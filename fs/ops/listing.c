/* Reading directories. We never let the kernel cache a listing, since it would not time out. */
#include "fs/fs.h"
#include "fs/ops/ops.h"

/* The reply that is being built. */
struct page {
    fuse_req_t request;
    bool with_attributes;
    char *buffer;
    size_t capacity;
    size_t length;
};

/* Returns false if the page is full. */
static bool add(struct page *page, const char *name, struct node *node, uint64_t position)
{
    const struct fuse_entry_param entry = lease_entry(fs_of(page->request), node);
    char *const end = page->buffer + page->length;
    const size_t room = page->capacity - page->length;
    const size_t length =
        page->with_attributes
            ? fuse_add_direntry_plus(page->request, end, room, name, &entry, (off_t)position)
            : fuse_add_direntry(page->request, end, room, name, &entry.attr, (off_t)position);

    if (length > room)
        return false;
    page->length += length;
    if (page->with_attributes && position > LISTING_START)
        store_reference(node, entry.entry_timeout > 0);
    return true;
}

/* Returns 0, or -EAGAIN if its turn has ended, with `*position` where it has got to. */
static int add_names(struct page *page, struct node *directory, uint64_t *position)
{
    struct store *store = fs_of(page->request)->store;
    struct node *parent = node_parent(directory);
    const struct dentry *dentry;
    int error;

    if (*position < 1 && !add(page, ".", directory, 1))
        return 0;
    if (*position < 2 && !add(page, "..", parent ? parent : directory, 2))
        return 0;
    do
        error = store_list(store, directory, position, &dentry);
    while (dentry && add(page, dentry_name(dentry), dentry_node(dentry), *position));
    return error;
}

static void list(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, bool with_attributes)
{
    struct node *directory = resolve(request, id);
    if (!directory)
        return;

    struct page page = {request, with_attributes, malloc(size), size, 0};
    if (!page.buffer) {
        fuse_reply_err(request, ENOMEM);
        return;
    }
    uint64_t *position = &request_state(fs_of(request))->progress;
    if (*position == 0)
        *position = (uint64_t)offset;

    /* A short page will do, but an empty one would pass for the end of the directory. */
    if (add_names(&page, directory, position) == -EAGAIN && page.length == 0)
        request_yield(request);
    else
        fuse_reply_buf(request, page.buffer, page.length);
    explicit_bzero(page.buffer, page.length);
    free(page.buffer);
}

static void op_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    (void)file;
    list(request, id, size, offset, false);
}

static void op_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    (void)file;
    list(request, id, size, offset, true);
}

static void op_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *directory = resolve_for_open(request, id);
    if (!directory)
        return;

    const int error = store_open_node(fs_of(request)->store, directory);
    if (error)
        fuse_reply_err(request, -error);
    else
        fuse_reply_open(request, file);
}

static void op_releasedir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)file;
    struct node *directory = resolve(request, id);
    if (!directory)
        return;
    store_close_node(fs_of(request)->store, directory);
    fuse_reply_err(request, 0);
}

void add_listing_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = op_opendir;
    operations->readdir = op_readdir;
    operations->readdirplus = op_readdirplus;
    operations->releasedir = op_releasedir;
}
