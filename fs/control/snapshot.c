#include "fs/control/snapshot.h"

#include <utlist.h>

#include "fs/fs.h"

struct snapshot {
    char *text;
    size_t length;
    struct snapshot *prev, *next;
};

void snapshot_free(struct fs *fs, struct snapshot *snapshot)
{
    DL_DELETE(fs->snapshots.open, snapshot);
    free(snapshot->text);
    free(snapshot);
}

struct snapshot *snapshot_new(fuse_req_t request, const struct node *node, snapshot_printer *print)
{
    struct fs *fs = fs_of(request);
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    DL_APPEND(fs->snapshots.open, snapshot);

    FILE *out = open_memstream(&snapshot->text, &snapshot->length);
    if (out) {
        print(request, node, out);
        const bool failed = ferror(out);
        if (fclose(out) == 0 && !failed)
            return snapshot;
    }
    snapshot_free(fs, snapshot);
    return NULL;
}

void snapshot_read(fuse_req_t request, const struct snapshot *snapshot, size_t size, off_t offset)
{
    const size_t start = (size_t)MIN((uint64_t)offset, snapshot->length);
    fuse_reply_buf(request, snapshot->text + start, MIN(size, snapshot->length - start));
}

void snapshots_free(struct fs *fs)
{
    while (fs->snapshots.open)
        snapshot_free(fs, fs->snapshots.open);
}
