#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text/parse.h"

/* The home of the user whose name is the first `length` bytes, or with 0 our own. Null if none. */
static const char *home_of(const char *name, size_t length)
{
    const char *own_home = getenv("HOME");
    char user_name[LOGIN_NAME_MAX];

    if (length == 0 && own_home && *own_home)
        return own_home;
    snprintf(user_name, sizeof user_name, "%.*s", (int)length, name);
    const struct passwd *user = length == 0 ? getpwuid(geteuid()) : getpwnam(user_name);
    return user ? user->pw_dir : NULL;
}

int parse_path(const char *text, char path[static PATH_MAX])
{
    const char *home = "";

    if (*text == '~') {
        const size_t length = strcspn(++text, "/");

        if (!(home = home_of(text, length)))
            return -EINVAL;
        text += length;
    }
    if (strlen(home) + strlen(text) >= PATH_MAX)
        return -ERANGE;
    stpcpy(stpcpy(path, home), text);
    return 0;
}
