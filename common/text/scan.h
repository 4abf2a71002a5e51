/* The tokens that the parsers are made of. Each scan_ moves `*text` past what it accepts. */
#pragma once

#include <stdbool.h>

/* A unit's spellings, separated by spaces, and what one of it is worth. */
struct unit {
    const char *spellings;
    long double worth;
};

void scan_spaces(const char **text);

/* Accepts one character out of `choices`, and returns it, or '\0'. */
char scan_one_of(const char **text, const char *choices);

/* Accepts `word` in any case, after white space, unless a letter follows it. */
bool scan_word(const char **text, const char *word);

/* Accepts exactly `width` digits that make no more than `most`. It may move `*text` and fail. */
bool scan_digits(const char **text, int width, int most, int *number);

/* Accepts digits with an optional fraction: no sign, exponent, "inf" or hexadecimal. */
bool scan_number(const char **text, long double *number);

/* Accepts a run of letters that spells one of `units`, a list that ends with a null row. */
const struct unit *scan_unit(const char **text, const struct unit *units);

/* Accepts the white space that ends the text. */
bool scan_end(const char **text);

/* Whether all of the text is a word for having no deadline. */
bool text_is_never(const char *text);
