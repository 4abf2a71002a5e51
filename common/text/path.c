#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text/parse.h"

#define HOME_FIELD 5 /* of a line of passwd(5) */

/* Starts getent, writing to `output`. Returns its pid, or -1. */
static pid_t start_getent(const char *user, int output)
{
    char *const arguments[] = {"getent", "passwd", "--", (char *)user, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        posix_spawn(&child, "/usr/bin/getent", &actions, NULL, arguments, environ) != 0)
        child = -1;
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

/*
 * Finds a user's home by name or number, or returns false. It asks getent, because getpwnam is not
 * safe in a program that is linked statically, as the command is.
 */
static bool find_home(const char *user, char home[static PATH_MAX])
{
    char line[2 * PATH_MAX];
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    const pid_t child = start_getent(user, ends[1]);
    close(ends[1]);
    if (child > 0) /* Its one line fits in the pipe, and is all there once it has ended. */
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    const ssize_t length = read(ends[0], line, sizeof line - 1);
    close(ends[0]);
    if (length <= 0)
        return false;

    char *rest = line;
    line[length] = '\0';
    for (int field = 0; field < HOME_FIELD; field++)
        strsep(&rest, ":");
    return rest && snprintf(home, PATH_MAX, "%s", strsep(&rest, ":")) < PATH_MAX;
}

/* Gives the home of the user whose name is the first `length` bytes, or with 0 our own. */
static bool home_of(const char *name, size_t length, char home[static PATH_MAX])
{
    const char *own_home = getenv("HOME");
    char user[LOGIN_NAME_MAX];

    if (length == 0 && own_home && *own_home)
        return snprintf(home, PATH_MAX, "%s", own_home) < PATH_MAX;
    if (length == 0)
        snprintf(user, sizeof user, "%u", geteuid());
    else
        snprintf(user, sizeof user, "%.*s", (int)length, name);
    return find_home(user, home);
}

int parse_path(const char *text, char path[static PATH_MAX])
{
    char home[PATH_MAX];

    *home = '\0';
    if (*text == '~') {
        const size_t length = strcspn(++text, "/");

        if (!home_of(text, length, home))
            return -EINVAL;
        text += length;
    }
    if (strlen(home) + strlen(text) >= PATH_MAX)
        return -ERANGE;
    stpcpy(stpcpy(path, home), text);
    return 0;
}
