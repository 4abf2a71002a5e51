/* call NAME ARGUMENTS: system calls that the shell cannot make. The table below lists them. */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/tools/tool.h"

static void create_attribute(char **operands)
{
    MUST(setxattr(operands[0], operands[1], operands[2], strlen(operands[2]), XATTR_CREATE));
}

static void replace_attribute(char **operands)
{
    MUST(setxattr(operands[0], operands[1], operands[2], strlen(operands[2]), XATTR_REPLACE));
}

static void rename_noreplace(char **operands)
{
    MUST(renameat2(AT_FDCWD, operands[0], AT_FDCWD, operands[1], RENAME_NOREPLACE));
}

static void rename_exchange(char **operands)
{
    MUST(renameat2(AT_FDCWD, operands[0], AT_FDCWD, operands[1], RENAME_EXCHANGE));
}

static void create_exclusive(char **operands)
{
    MUST(close(MUST(open(operands[0], O_WRONLY | O_CREAT | O_EXCL, 0644))));
}

static void make_node(char **operands)
{
    MUST(mknod(operands[0], S_IFREG | 0644, 0));
}

static void make_keys(char **operands)
{
    char name[NAME_SIZE];

    MUST(chdir(operands[0]));
    for (int i = number(operands[1]); i > 0; i--) {
        MUST(snprintf(name, sizeof name, "key-%d", i));
        put(name, "v", 1);
    }
}

/* Overwrites the start of the file through a shared mapping. */
static void map_write(char **operands)
{
    const int file = MUST(open(operands[0], O_RDWR));
    const size_t length = strlen(operands[1]);
    void *map = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    if (map == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    memcpy(map, operands[1], length);
    MUST(msync(map, length, MS_SYNC));
    MUST(munmap(map, length));
    MUST(close(file));
}

/* Copies a file to standard output as busybox's cat does. */
static void send_file(char **operands)
{
    const int file = MUST(open(operands[0], O_RDONLY | O_NONBLOCK));

    while (MUST((int)sendfile(STDOUT_FILENO, file, NULL, 1 << 20)) > 0)
        continue;
}

static void map_read(char **operands)
{
    const int file = MUST(open(operands[0], O_RDONLY));
    struct stat status;

    MUST(fstat(file, &status));
    const void *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (map == MAP_FAILED || fwrite(map, (size_t)status.st_size, 1, stdout) != 1)
        err(EXIT_FAILURE, "mmap");
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* Handles the signals that come to any program, and does not retry an open that they interrupt. */
static void read_amid_signals(char **operands)
{
    static const int signals[] = {SIGCHLD, SIGWINCH, SIGURG, SIGCONT};

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        MUST(sigaction(signals[i], &(struct sigaction){.sa_handler = do_nothing}, NULL));
    map_read(operands);
}

static void next_data(char **operands)
{
    const off_t offset = lseek(MUST(open(operands[0], O_RDONLY)), 0, SEEK_DATA);

    if (offset < 0)
        err(EXIT_FAILURE, "lseek");
    MUST(printf("%jd\n", (intmax_t)offset));
}

/* The same after a mapped write at an offset, by one descriptor and with no msync. */
static void mapped_data(char **operands)
{
    const int file = MUST(open(operands[0], O_RDWR));
    char *page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, file, number(operands[1]));

    if (page == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    *page = 'x';
    MUST(printf("%jd\n", (intmax_t)lseek(file, number(operands[1]), SEEK_DATA)));
}

/* Becomes the command, which keeps the lock. */
static void lock_and_run(const char *path, struct flock lock, const char *command)
{
    MUST(fcntl(MUST(open(path, O_RDWR)), F_SETLK, &lock));
    MUST(execlp("sh", "sh", "-c", command, NULL));
}

static void lock_byte(char **operands)
{
    const struct flock lock = {.l_type = F_WRLCK, .l_start = number(operands[1]), .l_len = 1};
    lock_and_run(operands[0], lock, operands[2]);
}

static void lock_all(char **operands)
{
    lock_and_run(operands[0], (struct flock){.l_type = F_WRLCK}, operands[1]);
}

/* These two go on until they are refused, and print how far they got and why no further. */
static void nest(char **operands)
{
    int depth = 0;

    for (MUST(chdir(operands[0])); depth < 100000 && mkdir("d", 0700) == 0; depth++)
        MUST(chdir("d"));
    MUST(printf("%d %s\n", depth, strerror(errno)));
    put("key", "v", 1);
}

static void link_often(char **operands)
{
    char name[NAME_SIZE];
    int links = 0;

    do
        MUST(snprintf(name, sizeof name, "link-%d", ++links));
    while (links < 100000 && link(operands[0], name) == 0);
    MUST(printf("%d %s\n", links, strerror(errno)));
}

/* One process may not open so many, but a mapping keeps its handle. */
static void open_often(char **operands)
{
    int handles = 0;

    for (int file; handles < 100000 && (file = open(operands[0], O_RDONLY)) >= 0; handles++) {
        void *map = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, file, 0);

        MUST(map == MAP_FAILED ? -1 : madvise(map, 1, MADV_DONTFORK));
        MUST(close(file));
        if (handles == 40000 && MUST(fork()) > 0) { /* Nor may it have so many mappings. */
            MUST(wait(NULL));
            return;
        }
    }
    MUST(printf("%d %s\n", handles, strerror(errno)));
}

/* Binds a socket, sends it a message by its name, and prints what arrives. */
static void echo_by_socket(char **operands)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int server = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    const int client = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    char message[NAME_SIZE] = "";

    MUST(snprintf(address.sun_path, sizeof address.sun_path, "%s", operands[0]));
    MUST(bind(server, (struct sockaddr *)&address, sizeof address));
    MUST(connect(client, (struct sockaddr *)&address, sizeof address));
    MUST((int)write(client, operands[1], strlen(operands[1])));
    MUST((int)read(server, message, sizeof message - 1));
    MUST(puts(message));
}

/* Prints each key-N as it is listed, removes it, and adds another name. */
static void churn_listing(char **operands)
{
    char name[NAME_SIZE];

    MUST(chdir(operands[0]));
    DIR *directory = opendir(".");
    if (!directory)
        err(EXIT_FAILURE, "opendir");
    for (const struct dirent *entry; errno = 0, (entry = readdir(directory));) {
        if (strncmp(entry->d_name, "key-", 4) != 0)
            continue;
        MUST(puts(entry->d_name));
        MUST(unlink(entry->d_name));
        MUST(snprintf(name, sizeof name, "new-%.20s", entry->d_name));
        put(name, "v", 1);
    }
    if (errno)
        err(EXIT_FAILURE, "readdir");
    MUST(closedir(directory));
}

/* Fills a file with "x". When it first runs out of room, it removes another file and tries again.
 */
static void write_and_retry(char **operands)
{
    static char block[65536];
    const int file = MUST(open(operands[0], O_WRONLY | O_CREAT | O_TRUNC, 0644));

    memset(block, 'x', sizeof block);
    for (int left = number(operands[1]); left > 0; left--) {
        if (write(file, block, sizeof block) == sizeof block)
            continue;
        MUST(errno == ENOSPC ? unlink(operands[2]) : -1);
        MUST((int)write(file, block, sizeof block / 2));
        MUST((int)write(file, block, sizeof block / 2));
    }
    MUST(fsync(file));
    MUST(close(file));
}

/* Asks for far too much room, which must fail, and then writes the text without it. */
static void reserve_and_write(char **operands)
{
    const int file = MUST(open(operands[0], O_WRONLY | O_CREAT | O_TRUNC, 0644));

    for (int attempt = 0; attempt < 2; attempt++) {
        MUST(fallocate(file, 0, 0, 1 << 30) != 0 && errno == ENOSPC ? 0 : -1);
        if (attempt == 0)
            MUST(dprintf(file, "%s", operands[1]));
    }
    MUST(close(file));
}

/* Fills a new file with "x" through a mapping, and looks at no error, as such programs do. */
static void map_fill(char **operands)
{
    const size_t length = (size_t)number(operands[1]);
    const int file = MUST(open(operands[0], O_RDWR | O_CREAT | O_TRUNC, 0644));

    MUST(ftruncate(file, (off_t)length));
    void *map = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (map == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    memset(map, 'x', length);
    MUST(munmap(map, length));
    close(file);
}

/* Writes so many keys and leaves them open. Returns the first of their descriptors. */
static int open_keys(const char *directory, int count)
{
    const int first = 100;
    const struct rlimit limit = {(rlim_t)(first + count), (rlim_t)(first + count)};
    char path[PATH_MAX];

    MUST(setrlimit(RLIMIT_NOFILE, &limit));
    for (int i = 0; i < count; i++) {
        MUST(snprintf(path, sizeof path, "%s/key-%d", directory, i));
        const int file = MUST(open(path, O_WRONLY | O_CREAT, 0644));
        MUST((int)write(file, "v", 1));
        MUST(dup2(file, first + i));
        MUST(close(file));
    }
    return first;
}

static void close_and_unmount(char **operands)
{
    closefrom(open_keys(operands[0], number(operands[1])));
    MUST(umount(operands[0]));
}

/* Stops the daemon, so that all the closes queue up, and becomes the command. */
static void close_while_stopped(char **operands)
{
    const int first = open_keys(operands[0], number(operands[1]));

    MUST(kill(number(operands[2]), SIGSTOP));
    closefrom(first);
    MUST(execlp("sh", "sh", "-c", operands[3], NULL));
}

/* Prints how often a text occurs in a process's writable memory. */
static void find_in_memory(char **operands)
{
    char path[NAME_SIZE];
    char line[PATH_MAX];
    int count = 0;

    MUST(snprintf(path, sizeof path, "/proc/%s/mem", operands[0]));
    const int memory = MUST(open(path, O_RDONLY));
    MUST(snprintf(path, sizeof path, "/proc/%s/maps", operands[0]));
    FILE *maps = fopen(path, "r");
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        const off_t start = (off_t)strtoull(line, &rest, 16);
        const size_t length = strtoull(rest + 1, &rest, 16) - (size_t)start;
        char *copy = rest[2] == 'w' ? malloc(length) : NULL;
        const ssize_t got = copy ? pread(memory, copy, length, start) : 0;

        for (const char *at = copy; got > 0 && (at = memmem(at, (size_t)(copy + got - at),
                                                            operands[1], strlen(operands[1])));
             at++)
            count++;
        free(copy);
    }
    MUST(maps ? fclose(maps) : -1);
    MUST(printf("%d\n", count));
}

static const struct call {
    const char *name;
    int operand_count;
    const char *synopsis;
    void (*run)(char **operands);
} calls[] = {
    {"create-attribute", 3, "PATH NAME VALUE", create_attribute},
    {"replace-attribute", 3, "PATH NAME VALUE", replace_attribute},
    {"rename-noreplace", 2, "FROM TO", rename_noreplace},
    {"rename-exchange", 2, "PATH PATH", rename_exchange},
    {"create-exclusive", 1, "PATH", create_exclusive},
    {"mknod", 1, "PATH", make_node},
    {"make-keys", 2, "DIR COUNT", make_keys},
    {"map-write", 2, "PATH TEXT", map_write},
    {"map-read", 1, "PATH", map_read},
    {"read-amid-signals", 1, "PATH", read_amid_signals},
    {"sendfile", 1, "PATH", send_file},
    {"next-data", 1, "PATH", next_data},
    {"mapped-data", 2, "PATH OFFSET", mapped_data},
    {"lock-byte", 3, "PATH OFFSET COMMAND", lock_byte},
    {"lock-all", 2, "PATH COMMAND", lock_all},
    {"nest", 1, "DIR", nest},
    {"link-often", 1, "PATH", link_often},
    {"open-often", 1, "PATH", open_often},
    {"socket", 2, "PATH TEXT", echo_by_socket},
    {"churn-listing", 1, "DIR", churn_listing},
    {"write-and-retry", 3, "PATH BLOCKS BALLAST", write_and_retry},
    {"reserve-and-write", 2, "PATH TEXT", reserve_and_write},
    {"map-fill", 2, "PATH BYTES", map_fill},
    {"close-and-unmount", 2, "DIR COUNT", close_and_unmount},
    {"close-while-stopped", 4, "DIR COUNT DAEMON COMMAND", close_while_stopped},
    {"find-in-memory", 2, "PID TEXT", find_in_memory},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (argc == calls[i].operand_count + 2 && is(argv[1], calls[i].name)) {
            calls[i].run(argv + 2);
            MUST(fflush(stdout));
            return EXIT_SUCCESS;
        }
    }
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        warnx("usage: call %s %s", calls[i].name, calls[i].synopsis);
    return EXIT_FAILURE;
}
