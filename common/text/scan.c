#include "common/text/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text/parse.h"

void scan_spaces(const char **text)
{
    while (isspace((unsigned char)**text))
        ++*text;
}

char scan_one_of(const char **text, const char *choices)
{
    if (**text == '\0' || !strchr(choices, **text))
        return '\0';
    return *(*text)++;
}

bool scan_word(const char **text, const char *word)
{
    return scan_unit(text, (const struct unit[]){{word, 0}, {NULL, 0}});
}

bool scan_digits(const char **text, int width, int most, int *number)
{
    *number = 0;
    for (int i = 0; i < width; i++, ++*text) {
        if (!isdigit((unsigned char)**text))
            return false;
        *number = *number * 10 + (**text - '0');
    }
    return *number <= most;
}

bool scan_number(const char **text, long double *number)
{
    const char *rest = *text;
    long double digits = 0;
    long double scale = 1;
    bool any = false;
    bool in_fraction = false;

    scan_spaces(&rest);
    for (;; rest++) {
        if (isdigit((unsigned char)*rest)) {
            any = true;
            if (scale > 1e18L)
                continue; /* Further digits are finer than anything that we measure. */
            digits = digits * 10 + (*rest - '0');
            scale *= in_fraction ? 10 : 1;
        } else if (*rest == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            break;
        }
    }
    if (!any || *rest == '.')
        return false;
    *number = digits / scale;
    *text = rest;
    return true;
}

const struct unit *scan_unit(const char **text, const struct unit *units)
{
    const char *word = *text;
    size_t length = 0;

    scan_spaces(&word);
    while (isalpha((unsigned char)word[length]))
        length++;

    for (; units->spellings; units++) {
        for (const char *spelling = units->spellings; *spelling; scan_spaces(&spelling)) {
            const size_t spelling_length = strcspn(spelling, " ");
            if (spelling_length == length && strncasecmp(spelling, word, length) == 0) {
                *text = word + length;
                return units;
            }
            spelling += spelling_length;
        }
    }
    return NULL;
}

bool scan_end(const char **text)
{
    scan_spaces(text);
    return **text == '\0';
}

bool text_is(const char *text, const char *word)
{
    const size_t length = strlen(word);

    scan_spaces(&text);
    if (strncasecmp(text, word, length) != 0)
        return false;
    text += length;
    return scan_end(&text);
}

bool text_is_never(const char *text)
{
    return text_is(text, "never") || text_is(text, "forever");
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

int text_from_bytes(const char *bytes, size_t length, char *text, size_t capacity)
{
    while (length > 0 && (bytes[length - 1] == '\0' || isspace((unsigned char)bytes[length - 1])))
        length--;
    if (length == 0 || length >= capacity || memchr(bytes, '\0', length))
        return -EINVAL;
    *(char *)mempcpy(text, bytes, length) = '\0';
    return 0;
}

int parse_integer(const char *text, int base, int64_t least, int64_t most, int64_t *number)
{
    char *end;

    errno = 0;
    const long long parsed = strtoll(text, &end, base);
    const char *rest = end;
    if (rest == text || !scan_end(&rest))
        return -EINVAL;
    if (errno == ERANGE || parsed < least || parsed > most)
        return -ERANGE;
    *number = parsed;
    return 0;
}
