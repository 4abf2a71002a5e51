/* call NAME ARGUMENTS: system calls that the shell cannot make. The table below lists them. */
#include <dirent.h>
#include <sys/mman.h>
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
