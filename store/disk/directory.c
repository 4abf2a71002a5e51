/*
 * The directory on the disk: what its files are called, and taking it over at a mount. The file
 * with id 0x18d2c4f03a7b9e61 is values-03/18d2c4f03a7b9e61.
 */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "store/containers/array.h"
#include "store/disk/inner.h"

#define SHARD_FORMAT  "values-%02x"
#define SHARD_PATTERN "values-[0-9a-f][0-9a-f]"
#define ID_DIGITS     16
#define PATH_SIZE     32

/*
 * Ids follow the clock, so this gives the files of each quarter of a second one subdirectory, and a
 * commit has few of those to sync.
 */
#define SHARD_SHIFT 28

/* No clock gives an id as large as this, so it need not be avoided when the next are chosen. */
#define ID_LIMIT (UINT64_C(3) << 61)

#define FILE_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOATIME | O_NOCTTY)

unsigned directory_shard(uint64_t file_id)
{
    return (unsigned)(file_id >> SHARD_SHIFT) % SHARDS;
}

static const char *shard_path(unsigned shard, char path[static PATH_SIZE])
{
    snprintf(path, PATH_SIZE, SHARD_FORMAT, shard);
    return path;
}

static const char *path_in(unsigned shard, uint64_t file_id, char path[static PATH_SIZE])
{
    snprintf(path, PATH_SIZE, SHARD_FORMAT "/%016" PRIx64, shard % SHARDS, file_id);
    return path;
}

static const char *file_path(uint64_t file_id, char path[static PATH_SIZE])
{
    return path_in(directory_shard(file_id), file_id, path);
}

static int or_errno(long result)
{
    return result >= 0 ? (int)result : -errno;
}

int directory_open_file(const struct disk *disk, uint64_t file_id)
{
    char path[PATH_SIZE];

    return or_errno(openat(disk->directory, file_path(file_id, path), FILE_FLAGS));
}

int directory_open_cached_file(const struct disk *disk, uint64_t file_id)
{
    const struct open_how how = {.flags = FILE_FLAGS, .resolve = RESOLVE_CACHED};
    char path[PATH_SIZE];

    return or_errno(
        syscall(SYS_openat2, disk->directory, file_path(file_id, path), &how, sizeof how));
}

static int make_file(const struct disk *disk, uint64_t file_id)
{
    char path[PATH_SIZE];

    return or_errno(openat(disk->directory, file_path(file_id, path), FILE_FLAGS | O_CREAT | O_EXCL,
                           S_IRUSR | S_IWUSR));
}

int directory_make_file(const struct disk *disk, uint64_t file_id)
{
    const int descriptor = make_file(disk, file_id);
    char path[PATH_SIZE];

    if (descriptor != -ENOENT)
        return descriptor;
    if (mkdirat(disk->directory, shard_path(directory_shard(file_id), path), S_IRWXU) != 0 &&
        errno != EEXIST)
        return -errno;
    return make_file(disk, file_id);
}

int directory_remove_file(const struct disk *disk, uint64_t file_id)
{
    char path[PATH_SIZE];

    if (unlinkat(disk->directory, file_path(file_id, path), 0) != 0 && errno != ENOENT)
        return -errno;
    return 0;
}

/* A symbolic link is -ENOTDIR, or the sweep would remove files from wherever it leads. */
static int open_subdirectory(const struct disk *disk, const char *name)
{
    return or_errno(openat(disk->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

int directory_sync_shard(const struct disk *disk, unsigned shard)
{
    char path[PATH_SIZE];
    const int descriptor = open_subdirectory(disk, shard_path(shard, path));

    if (descriptor < 0)
        return descriptor == -ENOENT ? 0 : descriptor;
    const int error = or_errno(fsync(descriptor));
    close(descriptor);
    return error;
}

typedef int name_taker(struct disk *disk, unsigned shard, const struct dirent *entry);

/* Gives `take` each entry of a subdirectory, until it returns an error. */
static int for_each_name(struct disk *disk, const char *name, unsigned shard, name_taker *take)
{
    const int descriptor = open_subdirectory(disk, name);
    if (descriptor < 0)
        return descriptor;
    DIR *listing = fdopendir(descriptor);
    int error = listing ? 0 : -errno;

    while (listing && !error) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        error = entry ? take(disk, shard, entry) : -errno;
        if (!entry)
            break;
    }
    if (listing)
        closedir(listing);
    else
        close(descriptor);
    return error;
}

static int refuse_foreign(struct disk *disk, unsigned shard, const struct dirent *entry)
{
    (void)disk, (void)shard;
    /* The directory may be the root of a filesystem of its own, which has a lost+found. */
    const char *allowed =
        "@(.|..|lost+found|" DISK_INDEX_NAME "?(-wal|-journal)|" SHARD_PATTERN ")";

    return fnmatch(allowed, entry->d_name, FNM_EXTMATCH) == 0 ? 0 : -ENOTEMPTY;
}

int disk_open(struct store *store, const char *path, uint64_t memory_bytes)
{
    struct disk *disk = calloc(1, sizeof *disk);
    struct stat index;

    if (!disk)
        return -ENOMEM;
    store->disk = disk;
    disk->store = store;
    disk->index = -1;
    disk->backings.now = &store->now;
    disk->memory_bytes = memory_bytes;
    disk->directory = or_errno(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (disk->directory < 0)
        return disk->directory;
    disk->read_buffer = malloc(STORE_LARGEST_READ);
    if (!disk->read_buffer)
        return -ENOMEM;

    /* Whether an index is ours is for persist_open to say. */
    if (fstatat(disk->directory, DISK_INDEX_NAME, &index, 0) == 0 && index.st_size > 0)
        return 0;
    return for_each_name(disk, ".", 0, refuse_foreign);
}

struct disk *disk_of(const struct store *store)
{
    return store->disk;
}

struct backings *disk_backings(const struct store *store)
{
    return &store->disk->backings;
}

bool disk_can_punch(const struct disk *disk)
{
    return disk->can_punch;
}

static int list_file(struct disk *disk, unsigned shard, const struct dirent *entry)
{
    const char *name = entry->d_name;

    if (entry->d_type == DT_DIR || strspn(name, "0123456789abcdef") != ID_DIGITS || name[ID_DIGITS])
        return 0;
    if (disk->listed_count == disk->listed_capacity) {
        const size_t capacity = 2 * disk->listed_capacity + 256;
        struct listed_file *files = array_resize(
            disk->listed, disk->listed_capacity * sizeof *files, capacity * sizeof *files);
        if (!files)
            return -ENOMEM;
        disk->listed = files;
        disk->listed_capacity = capacity;
    }
    disk->listed[disk->listed_count++] =
        (struct listed_file){.id = strtoull(name, NULL, 16), .shard = (uint16_t)shard};
    return 0;
}

static int compare_files(const void *left, const void *right)
{
    const struct listed_file *a = left;
    const struct listed_file *b = right;

    if (a->shard != b->shard)
        return a->shard - b->shard;
    return (a->id > b->id) - (a->id < b->id);
}

int disk_list(struct disk *disk)
{
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        const size_t first = disk->listed_count;
        char path[PATH_SIZE];
        const int error = for_each_name(disk, shard_path(shard, path), shard, list_file);

        if (error && error != -ENOENT)
            return error == -ENOTDIR ? -ENOTEMPTY : error;
        if (disk->listed_count > first)
            qsort(disk->listed + first, disk->listed_count - first, sizeof *disk->listed,
                  compare_files);
    }
    return 0;
}

int disk_claim(struct disk *disk, uint64_t file_id)
{
    const struct listed_file wanted = {.id = file_id, .shard = (uint16_t)directory_shard(file_id)};
    struct listed_file *file = disk->listed ? bsearch(&wanted, disk->listed, disk->listed_count,
                                                      sizeof wanted, compare_files)
                                            : NULL;

    if (!file)
        return -ENOENT;
    if (file->is_claimed)
        return -EEXIST;
    file->is_claimed = true;
    return 0;
}

static void forget_listing(struct disk *disk)
{
    array_free(disk->listed, disk->listed_capacity * sizeof *disk->listed);
    disk->listed = NULL;
    disk->listed_count = disk->listed_capacity = 0;
}

/* A job can remove only a file that is where its id says. Any other is rare, and goes at once. */
static int sweep_stray(struct disk *disk, const struct listed_file *file)
{
    char path[PATH_SIZE];

    if (file->shard == directory_shard(file->id) && file->id < ID_LIMIT)
        return backings_condemn_stray(&disk->backings, file->id) ? 0 : -ENOMEM;
    return or_errno(unlinkat(disk->directory, path_in(file->shard, file->id, path), 0));
}

/*
 * A write is answered before the disk has it, so what the disk would refuse must be known in
 * advance. A filesystem refuses to seek past the largest size that it allows.
 */
static int learn_limits(struct disk *disk)
{
    struct rlimit limit;
    const int index = disk->index = openat(disk->directory, DISK_INDEX_NAME, O_RDWR | O_CLOEXEC);

    if (index < 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return -errno;
    for (uint64_t step = UINT64_C(1) << 62; step > 0; step /= 2) {
        if (lseek(index, (off_t)(disk->largest_size + step), SEEK_SET) >= 0)
            disk->largest_size += step;
    }
    disk->can_punch = fallocate(index, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                lseek(index, 0, SEEK_END), 1) == 0 ||
                      errno != EOPNOTSUPP;
    disk->largest_size = MIN(disk->largest_size, limit.rlim_cur);
    return 0;
}

int disk_accept(struct store *store)
{
    struct disk *disk = store->disk;
    int error = or_errno(fchmod(disk->directory, S_IRWXU));

    if (!error)
        error = learn_limits(disk);
    for (size_t i = 0; i < disk->listed_count && !error; i++) {
        if (!disk->listed[i].is_claimed)
            error = sweep_stray(disk, &disk->listed[i]);
    }
    forget_listing(disk);
    return error;
}

void disk_free(struct disk *disk)
{
    for (size_t i = 0; i < OPEN_FILES; i++) {
        if (disk->open_files[i].backing)
            close(descriptor_take(disk->open_files[i].backing));
    }
    for (size_t kind = 0; kind < QUEUE_KINDS; kind++) {
        while (disk->backings.queues[kind].first)
            backing_free(disk->backings.queues[kind].first);
    }
    forget_listing(disk);
    if (disk->index >= 0)
        close(disk->index);
    if (disk->directory >= 0)
        close(disk->directory);
    free(disk->backings.unsynced);
    free(disk->read_buffer);
    free(disk);
}
