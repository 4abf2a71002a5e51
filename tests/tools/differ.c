/*
 * differ DIR REFERENCE SEED STEPS: makes the same random calls in two empty directories, and fails
 * at the first result, errno or byte that differs. With "-" for REFERENCE it only makes the calls.
 */
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "tests/tools/tool.h"

#define HANDLES     6
#define MOST_BYTES  150000
#define MOST_OFFSET 300000
#define ANY(array)  (array)[below(COUNT_OF(array))]

struct side {
    const char *path;
    int directory;
    int handles[HANDLES];
    char outcome[4096];
};

static struct side *side;
static uint64_t dice;
static char noise[2 * MOST_BYTES];
static char buffer[MOST_BYTES];

/* Both sides throw the same dice, as long as they agree. */
static size_t below(size_t bound)
{
    return scrambled(dice++) % bound;
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    const size_t length = strlen(side->outcome);
    va_list arguments;

    va_start(arguments, format);
    MUST(vsnprintf(side->outcome + length, sizeof side->outcome - length, format, arguments));
    va_end(arguments);
}

#define TRY(call) tell(#call, call)

static long tell(const char *call, long result)
{
    say("%.*s=%ld %s ", (int)strcspn(call, "("), call, result, result < 0 ? strerror(errno) : "");
    return result;
}

static void say_bytes(const void *data, long length)
{
    say("[%jx] ", (uintmax_t)XXH3_64bits(data, (size_t)MAX(length, 0)));
}

static const char *some_path(void)
{
    static const char *const paths[] = {"f1",    "f2",    "f3",    "f4",       "d1",      "d2",
                                        "d1/f1", "d1/f2", "d2/f1", "d1/d2/f1", "d1/d2",   "f1/",
                                        "d1/.",  "d2/d1", "f1",    "f2",       "d1/../f3"};
    const char *path = ANY(paths);

    say("%s ", path);
    return path;
}

static int *some_handle(void)
{
    int *handle = &side->handles[below(HANDLES)];

    say("#%td ", handle - side->handles);
    return handle;
}

/* Mostly near where a page or a window ends. */
static size_t some_number(size_t bound)
{
    const size_t unit = (size_t[]){1, 4096, 65536}[below(3)];
    const size_t number = below(3) ? below(bound) / unit * unit + below(3) : below(200);

    say("%zu ", MIN(number - (number > 0), bound));
    return MIN(number - (number > 0), bound);
}

static void do_open(void)
{
    static const int modes[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDWR};
    static const int extras[] = {0,
                                 O_CREAT,
                                 O_CREAT,
                                 O_CREAT | O_TRUNC,
                                 O_TRUNC,
                                 O_CREAT | O_APPEND,
                                 O_CREAT | O_EXCL,
                                 O_NOFOLLOW,
                                 O_DIRECTORY};
    int *handle = some_handle();
    const char *path = some_path();
    const int flags = ANY(modes);
    const int extra = ANY(extras);

    if (*handle >= 0)
        TRY(close(*handle));
    *handle = openat(side->directory, path, flags | extra | O_NONBLOCK, 0644);
    say("%#o ", flags | extra);
    tell("open", MIN(*handle, 0));

    struct stat status;
    if (*handle >= 0 && fstat(*handle, &status) == 0 && !S_ISREG(status.st_mode)) {
        TRY(close(*handle));
        *handle = -1;
    }
}

static void do_write(void)
{
    const int file = *some_handle();
    const size_t length = some_number(MOST_BYTES);
    const off_t offset = (off_t)some_number(MOST_OFFSET);
    const char *data = noise + below(MOST_BYTES);

    if (below(4))
        TRY(pwrite(file, data, length, offset));
    else
        TRY(write(file, data, length / 8));
}

static void do_read(void)
{
    const int file = *some_handle();
    const size_t length = some_number(MOST_BYTES);

    say_bytes(buffer, TRY(pread(file, buffer, length, (off_t)some_number(MOST_OFFSET))));
}

static void do_truncate(void)
{
    const off_t size = (off_t)some_number(MOST_OFFSET);

    if (below(2))
        TRY(ftruncate(*some_handle(), size));
    else
        TRY(truncate(some_path(), size));
}

static void do_fallocate(void)
{
    static const int modes[] = {0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE};
    const int file = *some_handle();
    const int mode = ANY(modes);
    const off_t offset = (off_t)some_number(MOST_OFFSET);

    say("%d ", mode);
    TRY(fallocate(file, mode, offset, (off_t)some_number(MOST_BYTES)));
}

static void do_map(void)
{
    const int file = *some_handle();
    const bool writes = below(2);
    struct stat status;

    if (TRY(fstat(file, &status)) < 0 || status.st_size == 0)
        return;
    const size_t size = (size_t)status.st_size;
    char *map = mmap(NULL, size, PROT_READ | (writes ? PROT_WRITE : 0), MAP_SHARED, file, 0);
    if (tell("mmap", map == MAP_FAILED ? -1 : 0) < 0)
        return;

    const size_t start = some_number(size);
    if (writes)
        memcpy(map + start, noise + below(MOST_BYTES),
               some_number(MIN(size - start, 9999) + 1) * 9 / 10);
    say_bytes(map, (long)size);
    if (below(2))
        TRY(msync(map, size, MS_SYNC));
    TRY(munmap(map, size));
}

static void do_copy(void)
{
    const int from = *some_handle();
    const int to = *some_handle();
    off_t from_offset = (off_t)some_number(MOST_OFFSET);
    off_t to_offset = (off_t)some_number(MOST_OFFSET);

    TRY(copy_file_range(from, &from_offset, to, &to_offset, some_number(MOST_BYTES), 0));
}

/* Where holes begin is each filesystem's own affair, but what is skipped must be zeros. */
static void do_seek(void)
{
    const int file = *some_handle();
    const off_t offset = (off_t)some_number(MOST_OFFSET);
    const off_t data = lseek(file, offset, SEEK_DATA);
    const size_t skipped = data < 0 ? sizeof buffer : MIN((size_t)(data - offset), sizeof buffer);
    const ssize_t length = pread(file, buffer, skipped, offset);

    if (length > 0 && (buffer[0] || memcmp(buffer, buffer + 1, (size_t)length - 1) != 0))
        errx(EXIT_FAILURE, "SEEK_DATA from %jd skipped data in %s", (intmax_t)offset, side->path);
    TRY(lseek(file, 0, SEEK_END));
}

static void say_status(const struct stat *status)
{
    say("mode %o links %ju owner %u:%u size %jd ", status->st_mode, (uintmax_t)status->st_nlink,
        status->st_uid, status->st_gid, S_ISDIR(status->st_mode) ? 0 : (intmax_t)status->st_size);
}

static void do_stat(void)
{
    struct stat status;
    const int flags = below(2) ? AT_SYMLINK_NOFOLLOW : 0;

    if (below(2) ? TRY(fstat(*some_handle(), &status)) == 0
                 : TRY(fstatat(AT_FDCWD, some_path(), &status, flags)) == 0)
        say_status(&status);
}

static void do_change(void)
{
    const char *path = some_path();
    const struct timespec times[] = {{0, UTIME_OMIT}, {(time_t)below(INT32_MAX), 123456789}};
    struct stat status;

    if (below(2))
        TRY(chmod(path, (mode_t)below(07777) | S_IRWXU));
    else if (below(2))
        TRY(lchown(path, geteuid() ?: (uid_t)below(3), (gid_t)-1));
    else if (TRY(utimensat(AT_FDCWD, path, times, 0)) == 0 && TRY(stat(path, &status)) == 0)
        say("%jd.%ld ", (intmax_t)status.st_mtime, status.st_mtim.tv_nsec);
}

static void do_make(void)
{
    const char *path = some_path();

    if (strchr(path, 'f') && below(8) == 0)
        TRY(mknod(path, (below(2) ? S_IFIFO : S_IFREG) | 0640, 0));
    else if (below(4) == 0) /* It never leads out of the directory. */
        TRY(symlink(below(2) ? "f1" : "f2", path));
    else if (!strchr(path, 'f') || below(8) == 0)
        TRY(mkdir(path, 0750));
    else
        TRY(link(some_path(), path));
}

static void do_remove(void)
{
    const char *path = some_path();

    TRY(unlinkat(AT_FDCWD, path, below(3) ? 0 : AT_REMOVEDIR));
}

static void do_rename(void)
{
    const char *from = some_path();
    const char *to = some_path();

    TRY(renameat2(AT_FDCWD, from, AT_FDCWD, to, (unsigned)below(3)));
}

static void do_list(void)
{
    const char *path = below(3) ? some_path() : ".";
    struct dirent **entries;
    const long count = TRY(scandir(path, &entries, NULL, alphasort));

    for (long i = 0; i < count; i++) {
        say("%s:%d ", entries[i]->d_name, entries[i]->d_type);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    say_bytes(buffer, TRY(readlink(path, buffer, sizeof buffer)));
}

static void do_attribute(void)
{
    static const char *const names[] = {"user.a", "user.b", "user.longer"};
    const char *path = some_path();
    const char *name = ANY(names);
    const size_t length = some_number(3000);

    if (below(2))
        TRY(setxattr(path, name, noise + length, length, (int)below(3)));
    else if (below(3) == 0)
        TRY(removexattr(path, name));
    else if (below(3) == 0)
        TRY(listxattr(path, buffer, length));
    else
        say_bytes(buffer, TRY(getxattr(path, name, buffer, length + 1)));
}

/* Says whether two sides must agree on attributes, which tmpfs has only since Linux 6.6. */
static bool has_attributes(const struct side *each)
{
    return fgetxattr(each->directory, "user.a", NULL, 0) >= 0 || errno != EOPNOTSUPP;
}

static void side_open(struct side *each, const char *path)
{
    each->path = path;
    each->directory = MUST(open(path, O_RDONLY | O_DIRECTORY));
    memset(each->handles, -1, sizeof each->handles);
}

int main(int argc, char **argv)
{
    static void (*const calls[])(void) = {
        do_open, do_open, do_open, do_write,    do_write,  do_write,     do_read,   do_read,
        do_map,  do_copy, do_seek, do_truncate, do_stat,   do_fallocate, do_change, do_stat,
        do_make, do_make, do_list, do_remove,   do_rename, do_attribute, /* last */
    };
    struct side sides[2];

    if (argc != 5)
        errx(EXIT_FAILURE, "usage: differ DIR REFERENCE SEED STEPS");
    const size_t side_count = is(argv[2], "-") ? 1 : 2;
    for (size_t i = 0; i < side_count; i++)
        side_open(&sides[i], argv[1 + i]);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)scrambled(i);
    const size_t call_count = COUNT_OF(calls) - !has_attributes(&sides[side_count - 1]);

    for (uint64_t step = 0; step < (uint64_t)number(argv[4]); step++) {
        for (side = sides; side < sides + side_count; side++) {
            dice = (uint64_t)number(argv[3]) << 40 | step << 8;
            side->outcome[0] = '\0';
            MUST(fchdir(side->directory));
            calls[below(call_count)]();
        }
        if (getenv("VERBOSE"))
            warnx("%s", sides[0].outcome);
        if (side_count == 2 && !is(sides[0].outcome, sides[1].outcome))
            errx(EXIT_FAILURE, "step %ju differs:\n%s\n%s", (uintmax_t)step, sides[0].outcome,
                 sides[1].outcome);
    }
    return EXIT_SUCCESS;
}
