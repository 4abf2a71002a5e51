#include "fs/fills/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "fs/system.h"

/* Shells and the stages of pipelines have few, and a server's thousands would take long. */
#define MOST_DESCRIPTORS 128

#define START_TIME_FIELD 22 /* in /proc/PID/stat */

struct process process_of(pid_t thread)
{
    char status[1024];

    if (!system_read_process(thread, "status", status, sizeof status))
        return (struct process){0};
    return (struct process){(pid_t)system_field(status, "\nTgid:", 10, 0),
                            (pid_t)system_field(status, "\nPPid:", 10, 0)};
}

bool process_has_ended(pid_t id)
{
    char status[8192];

    if (!system_read_process(id, "status", status, sizeof status))
        return kill(id, 0) != 0 && errno == ESRCH;

    /* A process whose first thread has ended shows as a zombie while its others still run. */
    return strstr(status, "\nState:\tZ") && system_field(status, "\nThreads:", 10, 1) == 1;
}

bool process_is_older(pid_t id, int64_t boot_ns)
{
    char stat[1024];

    /* The second field is the program's name in brackets, which may itself have any character. */
    const char *field =
        system_read_process(id, "stat", stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && (strtoll(field, NULL, 10) + 1) * (SECOND / sysconf(_SC_CLK_TCK)) <= boot_ns;
}

struct descriptor {
    int flags;
    uint64_t mount;
    uint64_t inode; /* 0 if it is closed, or cannot be seen */
};

static struct descriptor describe(pid_t id, int number)
{
    char name[32];
    char text[256];

    snprintf(name, sizeof name, "fdinfo/%d", number);
    if (!system_read_process(id, name, text, sizeof text))
        return (struct descriptor){0};
    return (struct descriptor){(int)system_field(text, "\nflags:", 8, 0),
                               system_field(text, "\nmnt_id:", 10, 0),
                               system_field(text, "\nino:", 10, 0)};
}

/* Returns how many of the process's descriptors it has put in `numbers`. */
static size_t list_descriptors(pid_t id, int numbers[static MOST_DESCRIPTORS])
{
    char path[64];
    size_t count = 0;

    snprintf(path, sizeof path, "/proc/%d/fd", id);
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    for (const struct dirent *each; count < MOST_DESCRIPTORS && (each = readdir(directory));) {
        if (each->d_name[0] != '.')
            numbers[count++] = (int)strtol(each->d_name, NULL, 10);
    }
    closedir(directory);
    return count;
}

enum output_use process_output_use(pid_t id, uint64_t inode)
{
    const struct descriptor output = describe(id, STDOUT_FILENO);
    int numbers[MOST_DESCRIPTORS];

    if (output.inode != inode || (output.flags & (O_ACCMODE | O_APPEND)) != O_WRONLY)
        return NOT_OUTPUT;

    /* They come in order, so standard error is met before any of the others. */
    const size_t count = list_descriptors(id, numbers);
    for (size_t i = 0; i < count; i++) {
        const struct descriptor other = describe(id, numbers[i]);

        if (numbers[i] != STDOUT_FILENO && other.inode == inode && other.mount == output.mount &&
            (other.flags & O_ACCMODE) != O_RDONLY)
            return numbers[i] == STDERR_FILENO ? OUTPUT_AND_ERROR : OUTPUT_AND_ELSEWHERE;
    }
    return count > 0 ? OUTPUT_ONLY : NOT_OUTPUT;
}

bool pipes_have(const struct pipes *pipes, uint64_t inode)
{
    for (size_t i = 0; i < pipes->count; i++) {
        if (pipes->inodes[i] == inode)
            return true;
    }
    return false;
}

void pipes_add(struct pipes *pipes, uint64_t inode)
{
    if (pipes->count < MOST_PIPES && !pipes_have(pipes, inode))
        pipes->inodes[pipes->count++] = inode;
}

static bool is_pipe(pid_t id, int number)
{
    char path[64];
    char link[sizeof "pipe:["] = "";

    snprintf(path, sizeof path, "/proc/%d/fd/%d", id, number);
    return readlink(path, link, sizeof link - 1) > 0 && strcmp(link, "pipe:[") == 0;
}

static void copy_difference(struct pipes *to, const struct pipes *from, const struct pipes *except)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++) {
        if (!pipes_have(except, from->inodes[i]))
            pipes_add(to, from->inodes[i]);
    }
}

void process_pipes(pid_t id, struct pipes *reads, struct pipes *writes)
{
    struct pipes read_ends = {0};
    struct pipes write_ends = {0};
    int numbers[MOST_DESCRIPTORS];
    const size_t count = list_descriptors(id, numbers);

    for (size_t i = 0; i < count; i++) {
        if (!is_pipe(id, numbers[i]))
            continue;
        const struct descriptor end = describe(id, numbers[i]);
        if (end.inode)
            pipes_add((end.flags & O_ACCMODE) == O_RDONLY ? &read_ends : &write_ends, end.inode);
    }
    copy_difference(reads, &read_ends, &write_ends);
    copy_difference(writes, &write_ends, &read_ends);
}
