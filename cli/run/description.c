#include "cli/run/description.h"

#include <string.h>

size_t description_make(char *const *program, char text[static LONGEST_DESCRIPTION])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "%+,-./:=@_";
    const size_t room = LONGEST_DESCRIPTION - sizeof " ''\"'\"''...";
    char *end = text;

    for (char *const *argument = program; *argument; argument++) {
        const char *rest = *argument;
        const char *quote = *rest && rest[strspn(rest, plain)] == '\0' ? "" : "'";

        end = stpcpy(stpcpy(end, argument == program ? "" : " "), quote);
        for (; *rest && end < text + room; rest++)
            end = stpcpy(end, *rest == '\'' ? "'\"'\"'" : (char[]){*rest, '\0'});
        end = stpcpy(end, quote);
        if (*rest || (argument[1] && end >= text + room))
            return (size_t)(stpcpy(end, "...") - text);
    }
    return (size_t)(end - text);
}
