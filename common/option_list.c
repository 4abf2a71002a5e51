#include "common/option_list.h"

#include <string.h>

#include "common/text/parse.h"

char *option_list_next(char **rest)
{
    char *const item = *rest;
    if (!item)
        return NULL;

    char *const name_end = item + strcspn(item, "=,");
    char *const closing_quote = strncmp(name_end, "=\"", 2) == 0 ? strchr(name_end + 2, '"') : NULL;
    *rest = closing_quote ? closing_quote : item;
    (void)strsep(rest, ",");
    return text_trim(item);
}

const char *option_list_take_value(char *item)
{
    char *value = item;

    (void)text_trim(strsep(&value, "="));
    if (!value)
        return "";
    value = text_trim(value);

    const size_t length = strlen(value);
    if (length < 2 || value[0] != '"' || value[length - 1] != '"')
        return value;
    value[length - 1] = '\0';
    return value + 1;
}
