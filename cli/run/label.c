#include "cli/run/label.h"

#include <string.h>

#include "common/util.h"

size_t label_quote_command(char *const *program, char text[static LONGEST_COMMAND])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "%+,-./:=@_";
    const size_t room = LONGEST_COMMAND - sizeof " ''\"'\"''...";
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

/* Writes a field, cut to `size` with its NUL, and returns where the next one starts. */
static char *put_field(char *start, const char *text, size_t size)
{
    const size_t length = strnlen(text, size);

    if (length < size)
        return stpcpy(start, text) + 1;
    return stpcpy(mempcpy(start, text, size - sizeof "..."), "...") + 1;
}

void label_make(struct label *label, char *const *program, const struct run_key *key)
{
    char *end = label->bytes;

    end += label_quote_command(program, end) + 1;
    end = put_field(end, key->directory ? key->directory : "", PATH_MAX);
    end = put_field(end, key->scope, LONGEST_SCOPE);
    *end = '\0';
    for (size_t i = 0; i < MIN(key->part_count, MOST_PARTS); i++, end += PART_DIGITS)
        name_spell(key->parts[i].digest, end, PART_DIGITS);
    label->length = (size_t)(end + 1 - label->bytes);
}

const char *label_field(const struct label *label, enum label_field field)
{
    const char *const end = label->bytes + label->length;
    const char *start = label->bytes;

    for (enum label_field each = 0;; each++) {
        const char *nul = memchr(start, '\0', (size_t)(end - start));
        if (!nul)
            return "";
        if (each == field)
            return start;
        start = nul + 1;
    }
}

bool label_has_part(const struct label *label, const struct key_part *part)
{
    const char *parts = label_field(label, LABEL_PARTS);
    const size_t length = strlen(parts);
    char digits[PART_DIGITS + 1];

    name_spell(part->digest, digits, PART_DIGITS);
    for (size_t at = 0; at < length; at += PART_DIGITS) {
        if (strncmp(parts + at, digits, PART_DIGITS) == 0)
            return true;
    }
    return false;
}
