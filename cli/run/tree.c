/* The hash is XXH3-128, since SHA-256 would take several times as long as reading the files. */
#include "cli/run/tree.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cli/process/io.h"
#include "cli/run/name.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"

/* The kernel's clock for file times ticks at least twice in this time. */
#define LONGEST_TICK (20 * MILLISECOND)

struct hasher {
    XXH3_state_t stamps, file_stamps, contents;
    enum tree_aspect aspect;
    void *directories; /* a search tree of those that have been met */
    uint64_t directory_count;
    bool has_any;
};

struct met_directory {
    dev_t device;
    ino_t inode;
    uint64_t number; /* in the order of the walk */
};

static void add_number(XXH3_state_t *hash, uint64_t number)
{
    const uint64_t bytes = htole64(number);
    XXH3_128bits_update(hash, &bytes, sizeof bytes);
}

static void finish(const XXH3_state_t *hash, uint8_t bytes[static TREE_HASH_BYTES])
{
    XXH128_canonical_t canonical;

    XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(hash));
    memcpy(bytes, canonical.digest, TREE_HASH_BYTES);
}

/*
 * Waits until the clock that stamps files has moved on from this change. Within one tick, a second
 * change could leave every stamp as it was.
 */
static void await_next_tick(struct timespec changed)
{
    const int64_t changed_ns = time_from_timespec(changed);

    for (struct timespec tick; clock_gettime(CLOCK_REALTIME_COARSE, &tick) == 0;) {
        const int64_t tick_ns = time_from_timespec(tick);
        if (changed_ns < tick_ns || changed_ns > tick_ns + LONGEST_TICK)
            return;
        (void)nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
}

static void add_stamp(XXH3_state_t *hash, const FTSENT *file)
{
    const struct stat *status = file->fts_statp;

    XXH3_128bits_update(hash, file->fts_path, file->fts_pathlen + 1U);
    add_number(hash, status->st_dev);
    add_number(hash, status->st_ino);
    add_number(hash, (uint64_t)status->st_size);
    add_number(hash, (uint64_t)time_from_timespec(status->st_mtim));
    add_number(hash, (uint64_t)time_from_timespec(status->st_ctim));
}

/* This and the other functions that add return 0 or a negative errno. */
static int add_bytes(XXH3_state_t *hash, const char *path)
{
    static char chunk[CHUNK_BYTES];
    uint8_t digest[TREE_HASH_BYTES];
    XXH3_state_t bytes;
    ssize_t length;

    const int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return -errno;
    XXH3_128bits_reset(&bytes);
    while ((length = read(file, chunk, sizeof chunk)) > 0)
        XXH3_128bits_update(&bytes, chunk, (size_t)length);
    const int error = length < 0 ? -errno : 0;
    close(file);

    finish(&bytes, digest);
    XXH3_128bits_update(hash, digest, sizeof digest);
    return error;
}

/* A link that leads nowhere has no contents but its own text. */
static int add_link(XXH3_state_t *hash, const char *path)
{
    char text[PATH_MAX];
    const ssize_t length = readlink(path, text, sizeof text);

    if (length < 0)
        return -errno;
    add_number(hash, (uint64_t)length);
    XXH3_128bits_update(hash, text, (size_t)length);
    return 0;
}

static int by_identity(const void *left, const void *right)
{
    const struct met_directory *a = left;
    const struct met_directory *b = right;

    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/*
 * Links may lead to a directory many times over, or in a circle. It is entered only the first time,
 * and after that its number stands for it.
 */
static int add_directory(struct hasher *hasher, FTS *walk, FTSENT *file)
{
    struct met_directory *directory = malloc(sizeof *directory);
    if (!directory)
        return -ENOMEM;

    *directory = (struct met_directory){file->fts_statp->st_dev, file->fts_statp->st_ino,
                                        hasher->directory_count++};
    struct met_directory *const *first = tsearch(directory, &hasher->directories, by_identity);
    if (!first) {
        free(directory);
        return -ENOMEM;
    }
    add_number(&hasher->contents, (*first)->number);
    if (*first == directory)
        return 0;
    free(directory);
    return fts_set(walk, file, FTS_SKIP) == 0 ? 0 : -errno;
}

static int add_file(struct hasher *hasher, FTS *walk, FTSENT *file)
{
    if (file->fts_info == FTS_DP)
        return 0;
    if (file->fts_info == FTS_NS && (file->fts_errno == ENOENT || file->fts_errno == ENOTDIR))
        return 0;
    if (file->fts_info == FTS_NS || file->fts_info == FTS_DNR || file->fts_info == FTS_ERR)
        return -file->fts_errno;

    /* A cache that is kept inside the tree would change the key with each entry that it stores. */
    const mode_t type = file->fts_statp->st_mode & S_IFMT;
    if (S_ISDIR(type) && file->fts_level > FTS_ROOTLEVEL &&
        (is_run_home(file->fts_name) || is_plain_home(file->fts_name)))
        return fts_set(walk, file, FTS_SKIP) == 0 ? 0 : -errno;

    hasher->has_any = true;
    await_next_tick(file->fts_statp->st_ctim);
    add_stamp(&hasher->stamps, file);
    XXH3_128bits_update(&hasher->contents, file->fts_path, file->fts_pathlen + 1U);
    add_number(&hasher->contents, type);
    if (S_ISDIR(type))
        return add_directory(hasher, walk, file);

    add_stamp(&hasher->file_stamps, file);
    if (hasher->aspect == TREE_CONTENTS && S_ISREG(type))
        return add_bytes(&hasher->contents, file->fts_accpath);
    return S_ISLNK(type) ? add_link(&hasher->contents, file->fts_accpath) : 0;
}

static int by_name(const FTSENT **first, const FTSENT **second)
{
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

static int add_all(struct hasher *hasher, FTS *walk, const char *path)
{
    for (;;) {
        errno = 0;
        FTSENT *file = fts_read(walk);
        if (!file)
            return errno ? report("cannot read %s: %m", path) : 0;

        const int error = add_file(hasher, walk, file);
        if (error)
            return report("cannot read %s: %s", file->fts_path, strerror(-error));
    }
}

static struct tree_root find_root(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return (struct tree_root){0};
    return (struct tree_root){status.st_dev, status.st_ino};
}

int tree_hash(const char *path, enum tree_aspect aspect, struct tree_digest *digest)
{
    struct hasher hasher = {.aspect = aspect};

    digest->root = find_root(path);
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, by_name);
    if (!walk)
        return report("cannot read %s: %m", path);
    XXH3_128bits_reset(&hasher.stamps);
    XXH3_128bits_reset(&hasher.file_stamps);
    XXH3_128bits_reset(&hasher.contents);

    const int result = add_all(&hasher, walk, path);
    finish(&hasher.stamps, digest->stamps);
    finish(&hasher.file_stamps, digest->file_stamps);
    finish(&hasher.contents, digest->contents);
    digest->is_missing = !hasher.has_any;
    tdestroy(hasher.directories, free);
    (void)fts_close(walk); /* It can fail only to restore a working directory that it changed. */
    return result;
}

bool tree_is_untouched(const char *path, const struct tree_digest *digest)
{
    struct tree_digest present = {0};

    return tree_hash(path, TREE_STAMPS, &present) == 0 &&
           present.is_missing == digest->is_missing &&
           memcmp(present.file_stamps, digest->file_stamps, TREE_HASH_BYTES) == 0;
}

bool tree_has_same_root(const char *path, const struct tree_digest *digest)
{
    const struct tree_root root = find_root(path);
    return root.device == digest->root.device && root.inode == digest->root.inode;
}
