/*
 * Listing a shared directory. Each page of names comes from a catalog, and is checked with the
 * server as it is read. Listing fetches no values, and gives the kernel nothing to cache.
 */
#include <unistd.h>
#include <utlist.h>

#include "fs/share/handlers.h"
#include "fs/share/state.h"

/* What the kernel itself gives for a name whose inode is not known. */
#define UNKNOWN_INODE UINT32_MAX

/* The positions of ".", ".." and the user's run results come before those of the server's names. */
#define FIRST_POSITION 3

struct listing {
    struct call call;
    struct catalog *catalog;
    struct listing *prev, *next;
    bool is_closed;

    /* The entries that have been reached so far. An index is a position, less FIRST_POSITION. */
    const struct catalog_entry **entries;
    size_t count, capacity;

    size_t asked_count;
    char letters[CATALOG_BATCH];
    char path[];
};

struct page {
    fuse_req_t request;
    bool with_attributes;
    char *buffer;
    size_t capacity, length;
};

static struct listing *listing_of(const struct fuse_file_info *file)
{
    return (struct listing *)(uintptr_t)file->fh;
}

static void listing_free(struct fs *fs, struct listing *listing)
{
    if (listing->catalog)
        catalog_release(fs, listing->catalog);
    DL_DELETE(fs->share->listings, listing);
    free(listing->entries);
    free(listing);
}

void listings_free(struct fs *fs)
{
    while (fs->share->listings)
        listing_free(fs, fs->share->listings);
}

static void take_letters(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);

    if (listing->is_closed) {
        listing_free(fs, listing);
        return;
    }
    if (reply_is(reply, REDIS_REPLY_STRING) && (size_t)reply->len == listing->asked_count)
        memcpy(listing->letters, reply->str, listing->asked_count);
    else if (!error)
        error = -EIO;
    answer_now(fs, listing, error ? error : ANSWER_CLASSIFIED, 0);
}

/* Takes entries from the catalog until there are `count`, or no more. Returns false without memory.
 */
static bool reach(struct listing *listing, size_t count)
{
    while (listing->count < count) {
        const struct catalog_entry *entry =
            catalog_next(listing->catalog, listing->path,
                         listing->count ? listing->entries[listing->count - 1] : NULL);
        if (!entry)
            break;
        if (listing->count == listing->capacity) {
            const size_t capacity = MAX(2 * listing->capacity, CATALOG_BATCH);
            void *entries = reallocarray(listing->entries, capacity, sizeof *listing->entries);
            if (!entries)
                return false;
            listing->entries = entries;
            listing->capacity = capacity;
        }
        listing->entries[listing->count++] = entry;
    }
    return true;
}

/* Returns false if the page is full. */
static bool add(struct page *page, const char *name, const struct node *node, mode_t type,
                uint64_t next_position)
{
    const struct fuse_entry_param entry = {
        .attr = {.st_ino = node ? node_id(node) : UNKNOWN_INODE, .st_mode = type}};
    char *const end = page->buffer + page->length;
    const size_t room = page->capacity - page->length;
    const off_t next = (off_t)next_position;
    const size_t length =
        page->with_attributes
            ? fuse_add_direntry_plus(page->request, end, room, name, &entry, next)
            : fuse_add_direntry(page->request, end, room, name, &entry.attr, next);

    page->length += length <= room ? length : 0;
    return length <= room;
}

static bool add_local_names(struct page *page, struct node *directory, uint64_t position)
{
    const struct node *parent = node_parent(directory);
    char home_name[RUN_HOME_SIZE];

    run_home_name(getuid(), home_name);
    const struct node *home = store_peek(fs_of(page->request)->store, directory, home_name);
    return (position >= 1 || add(page, ".", directory, S_IFDIR, 1)) &&
           (position >= 2 || add(page, "..", parent ? parent : directory, S_IFDIR, 2)) &&
           (position >= 3 || !home || add(page, home_name, home, node_mode(home), 3));
}

static void add_classified(struct page *page, const struct listing *listing, struct node *directory,
                           size_t first)
{
    const struct fs *fs = fs_of(page->request);

    for (size_t i = 0; i < listing->asked_count; i++) {
        const struct catalog_entry *entry = listing->entries[first + i];
        const char *name = entry->path + entry->name_offset;
        const struct node *node = store_peek(fs->store, directory, name);
        const bool is_draft = node && draft_find(fs, node);
        const mode_t type = !is_draft && listing->letters[i] == 'd' ? S_IFDIR : S_IFREG;

        if ((is_draft || listing->letters[i] != '-') &&
            !add(page, name, node, type, FIRST_POSITION + first + i + 1))
            return;
    }
}

/* Returns true at the end of the directory. Otherwise the request waits, or has got an error. */
static bool ask_from(fuse_req_t request, struct listing *listing, size_t first)
{
    struct fs *fs = fs_of(request);

    if (!reach(listing, MIN(first, listing->count) + CATALOG_BATCH)) {
        fuse_reply_err(request, ENOMEM);
        return false;
    }
    if (first >= listing->count)
        return true;
    if (listing->call.replies_left) {
        fuse_reply_err(request, EIO); /* An earlier read was given up, and is still unanswered. */
    } else if (changes_admit(request)) {
        listing->asked_count = MIN(listing->count - first, CATALOG_BATCH);
        catalog_classify(fs, &listing->call, listing->entries + first, listing->asked_count);
        request_await(request, (uintptr_t)listing, NEVER);
    }
    return false;
}

/* A listing that starts again must see what has been made since, so it takes a catalog afresh. */
static bool begin(fuse_req_t request, struct listing *listing)
{
    struct catalog *catalog = catalog_acquire(request, listing->path);

    if (!catalog)
        return false;
    if (listing->catalog)
        catalog_release(fs_of(request), listing->catalog);
    listing->catalog = catalog;
    listing->count = 0;
    return true;
}

/* Returns whether the page is to be sent. */
static bool fill(struct page *page, struct listing *listing, struct node *directory,
                 uint64_t offset)
{
    struct request_state *state = request_state(fs_of(page->request));
    const bool is_classified = state->answer.status == ANSWER_CLASSIFIED;

    if (state->progress == 0) {
        if ((offset == 0 || !listing->catalog) && !begin(page->request, listing))
            return false;
        state->progress = MAX(offset, FIRST_POSITION);
    }
    if (!add_local_names(page, directory, offset))
        return true;
    if (is_classified) {
        state->answer.status = 0;
        add_classified(page, listing, directory, state->progress - FIRST_POSITION);
        if (page->length > 0)
            return true;
        state->progress += listing->asked_count; /* An empty page would pass for the end. */
    }
    return ask_from(page->request, listing, state->progress - FIRST_POSITION);
}

static void list(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                 struct listing *listing, bool with_attributes)
{
    if (answer_is_failure(request))
        return;
    struct node *directory = resolve(request, id);
    if (!directory)
        return;

    struct page page = {request, with_attributes, malloc(size), size, 0};
    if (!page.buffer)
        fuse_reply_err(request, ENOMEM);
    else if (!node_parent(directory) && id != STORE_ROOT_ID)
        fuse_reply_buf(request, NULL, 0);
    else if (fill(&page, listing, directory, (uint64_t)offset))
        fuse_reply_buf(request, page.buffer, page.length);
    free(page.buffer);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    if (listing_of(file))
        list(request, id, size, offset, listing_of(file), false);
    else
        fs_of(request)->share->local.readdir(request, id, size, offset, file);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    if (listing_of(file))
        list(request, id, size, offset, listing_of(file), true);
    else
        fs_of(request)->share->local.readdirplus(request, id, size, offset, file);
}

/* The SCAN waits for the first read, since many programs open a directory only to work in it. */
static void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, id);
    char path[PATH_MAX];

    if (!copy_is_shared(node) || store_is_dead(fs->store, node)) {
        fs->share->local.opendir(request, id, file);
        return;
    }
    const int error = copy_path(node, NULL, path);
    struct listing *listing = error ? NULL : calloc(1, sizeof *listing + strlen(path) + 1);
    if (!listing) {
        fuse_reply_err(request, error ? -error : ENOMEM);
        return;
    }
    memcpy(listing->path, path, strlen(path) + 1);
    listing->call.finish = take_letters;
    DL_APPEND(fs->share->listings, listing);

    const unsigned opens = node_opens(node);
    file->fh = (uintptr_t)listing;
    fs->share->local.opendir(request, id, file);
    if (node_opens(node) == opens)
        listing_free(fs, listing);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    struct listing *listing = listing_of(file);

    if (listing && listing->call.replies_left)
        listing->is_closed = true;
    else if (listing)
        listing_free(fs, listing);
    fs->share->local.releasedir(request, id, file);
}

void wrap_listing_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->readdirplus = on_readdirplus;
    operations->releasedir = on_releasedir;
}
