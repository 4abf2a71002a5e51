#include "fs/system.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

#define HARMLESS_SIGNALS (BIT(SIGCHLD) | BIT(SIGWINCH) | BIT(SIGURG) | BIT(SIGCONT))
#define STOP_SIGNALS     (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))

/* Reads as much of a file as fits. Returns false if it cannot be read. */
static bool read_text(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = read(file, text, size - 1);

    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

int64_t system_parameter(const char *path)
{
    char text[32];
    return read_text(path, text, sizeof text) ? strtoll(text, NULL, 10) : 0;
}

/* Requests number their callers as our pid namespace does, and /proc may be another's. */
static bool is_proc_ours(void)
{
    char self[32] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool system_read_process(pid_t id, const char *name, char *text, size_t size)
{
    static _Thread_local int is_ours = -1;
    char path[64];

    if (is_ours < 0)
        is_ours = is_proc_ours();
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return is_ours && read_text(path, text, size);
}

uint64_t system_field(const char *text, const char *name, int base, uint64_t otherwise)
{
    const char *found = strstr(text, name);
    return found ? strtoull(found + strlen(name), NULL, base) : otherwise;
}

bool system_is_signalled(pid_t thread)
{
    char status[8192];

    if (!system_read_process(thread, "status", status, sizeof status))
        return true;

    const uint64_t pending = system_field(status, "\nSigPnd:", 16, UINT64_MAX) |
                             system_field(status, "\nShdPnd:", 16, 0);
    const uint64_t blocked = system_field(status, "\nSigBlk:", 16, 0);
    const uint64_t caught = system_field(status, "\nSigCgt:", 16, 0);
    return (pending & ~blocked & ~HARMLESS_SIGNALS & ~(STOP_SIGNALS & ~caught)) != 0;
}
