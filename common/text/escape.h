/* Users' text, made safe for a terminal or a line of a log. */
#pragma once

#include <stddef.h>

/* The most that escaping can make of `length` bytes, with the NUL. */
#define ESCAPED_SIZE(length) (4 * (length) + 1)

/*
 * Writes a backslash as \\, a newline as \n, a tab as \t, and each byte of any other control
 * character or of invalid UTF-8 as \xHH, all of which `printf %b` undoes. Returns the length.
 * `escaped` holds ESCAPED_SIZE(strlen(text)) bytes.
 */
size_t escape_text(const char *text, char *escaped);

/* Undoes escape_text in place, and returns `text`. */
char *unescape_text(char *text);
