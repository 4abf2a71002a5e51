#include "cli/process/program.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What execvp searches if $PATH is unset. */
#define DEFAULT_PATH "/bin:/usr/bin"

static bool can_run(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

static bool search(const char *name, char path[static PATH_MAX], struct stat *status)
{
    const char *directories = getenv("PATH");

    for (const char *rest = directories ? directories : DEFAULT_PATH;; rest++) {
        const int length = (int)strcspn(rest, ":");

        /* An empty item is the working directory. */
        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, rest, length ? "" : ".", name) <
                PATH_MAX &&
            can_run(path, status))
            return true;
        rest += length;
        if (!*rest)
            return false;
    }
}

bool program_find(const char *name, char path[static PATH_MAX], struct stat *status)
{
    const bool is_found =
        strchr(name, '/') ? snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && can_run(path, status)
                          : search(name, path, status);
    if (!is_found)
        *path = '\0';
    return is_found;
}
