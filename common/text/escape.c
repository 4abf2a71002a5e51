#include "common/text/escape.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * Returns the length of the printable character that starts `text`, or 0. It decodes UTF-8 by hand,
 * because mbrtowc would need a locale.
 */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};

    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;

    const size_t length = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const int is_surrogate = code >= 0xd800 && code <= 0xdfff;
    /* Line separators, and the marks that reverse the direction of what follows. */
    const int rearranges = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < least[length] || code > 0x10ffff || is_surrogate || rearranges ? 0 : length;
}

size_t escape_text(const char *text, char *escaped)
{
    static const char special[] = "\\\n\t";
    char *out = escaped;

    while (*text) {
        const char *named = strchr(special, *text);
        const size_t length = printable_length((const unsigned char *)text);

        if (named) {
            *out++ = '\\';
            *out++ = "\\nt"[named - special];
        } else if (length == 0) {
            out += snprintf(out, sizeof "\\xHH", "\\x%02x", (unsigned char)*text);
        } else {
            out = mempcpy(out, text, length);
        }
        text += length ? length : 1;
    }
    *out = '\0';
    return (size_t)(out - escaped);
}

char *unescape_text(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        if (in[0] != '\\' || in[1] == '\0') {
            *out++ = *in;
            continue;
        }
        in++;
        if (*in == 'x' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else if (*in == 'n') {
            *out++ = '\n';
        } else {
            *out++ = (char)(*in == 't' ? '\t' : *in);
        }
    }
    *out = '\0';
    return text;
}
