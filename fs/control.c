/* The control directory, .ttlfs. Its nodes are the store's fixtures; their contents are made here.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "fs/fs.h"
#include "fs/mountpoint.h"

enum control_tag {
    CONTROL_DIRECTORY = 1,
    CONTROL_STATS,
};

/* What one open of a control file reads. */
struct snapshot {
    char *text;
    size_t length;
    struct snapshot *prev, *next;
};

static void print_stats(const struct fs *fs, FILE *out)
{
    const struct counters *counters = store_counters(fs->store);

    fprintf(out, "version " TTLFS_VERSION "\npid %d\npolicy %s\n", getpid(),
            store_settings(fs->store)->policy->name);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters->name);
    STORE_COUNTERS(X)
#undef X
}

static void snapshot_free(struct fs *fs, struct snapshot *snapshot)
{
    DL_DELETE(fs->snapshots, snapshot);
    free(snapshot->text);
    free(snapshot);
}

static struct snapshot *snapshot_new(struct fs *fs)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    DL_APPEND(fs->snapshots, snapshot);

    FILE *out = open_memstream(&snapshot->text, &snapshot->length);
    if (out) {
        print_stats(fs, out);
        const bool failed = ferror(out);
        if (fclose(out) == 0 && !failed)
            return snapshot;
    }
    snapshot_free(fs, snapshot);
    return NULL;
}

static struct snapshot *snapshot_of(const struct fuse_file_info *file)
{
    return (struct snapshot *)(uintptr_t)file->fh;
}

void control_open(fuse_req_t request, const struct node *node, struct fuse_file_info *file)
{
    (void)node;
    if ((file->flags & O_ACCMODE) != O_RDONLY || file->flags & O_TRUNC) {
        fuse_reply_err(request, EACCES); /* Root is not stopped by the mode. */
        return;
    }
    file->fh = (uintptr_t)snapshot_new(fs_of(request));
    file->direct_io = true; /* It has no size for the page cache to go by. */
    if (file->fh)
        fuse_reply_open(request, file);
    else
        fuse_reply_err(request, ENOMEM);
}

void control_read(fuse_req_t request, size_t size, off_t offset, const struct fuse_file_info *file)
{
    const struct snapshot *snapshot = snapshot_of(file);
    const size_t start = (size_t)MIN((uint64_t)offset, snapshot->length);

    fuse_reply_buf(request, snapshot->text + start, MIN(size, snapshot->length - start));
}

void control_release(fuse_req_t request, const struct fuse_file_info *file)
{
    snapshot_free(fs_of(request), snapshot_of(file));
    fuse_reply_err(request, 0);
}

int control_create(struct fs *fs)
{
    struct node_spec spec = {.mode = S_IFDIR | 0555, .uid = getuid(), .gid = getgid()};
    struct node *root = store_find(fs->store, STORE_ROOT_ID);
    struct node *directory;
    struct node *file;

    const int error =
        store_add_fixture(fs->store, root, CONTROL_NAME, &spec, CONTROL_DIRECTORY, &directory);
    spec.mode = S_IFREG | 0444;
    return error ? error
                 : store_add_fixture(fs->store, directory, "stats", &spec, CONTROL_STATS, &file);
}

void control_free(struct fs *fs)
{
    while (fs->snapshots) /* An unmount can overtake a RELEASE. */
        snapshot_free(fs, fs->snapshots);
}
