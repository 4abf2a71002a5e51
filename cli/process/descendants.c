#include "cli/process/descendants.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns 0 for a process that has no parent, or has gone. */
static pid_t parent_of(pid_t process)
{
    char text[256] = "";
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/stat", process);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);

    /* The text starts "PID (NAME) STATE PARENT", and the name may have any byte in it. */
    const char *name_end = length > 0 ? strrchr(text, ')') : NULL;
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool is_descendant(pid_t process)
{
    for (pid_t above = parent_of(process); above > 0;) {
        if (above == getpid())
            return true;

        /* If an ancestor has just gone, the process has been given a new line of them. */
        const pid_t next = parent_of(above);
        if (next == 0 && above != 1 && kill(above, 0) != 0 && errno == ESRCH)
            above = parent_of(process);
        else
            above = next;
    }
    return false;
}

/* The numbers in a /proc of another pid namespace would stand for other processes. */
static bool is_proc_ours(void)
{
    char self[32] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

void descendants_signal(pid_t child, int number)
{
    if (child > 0)
        (void)kill(child, number);

    DIR *processes = is_proc_ours() ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *each; (each = readdir(processes));) {
        const pid_t process = (pid_t)strtol(each->d_name, NULL, 10);

        if (process > 0 && process != child && getpgid(process) == getpgrp() &&
            is_descendant(process))
            (void)kill(process, number);
    }
    closedir(processes);
}
