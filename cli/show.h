/*
 * Output for people and for programs. Names and other text from users are escaped in both, so that
 * they cannot control a terminal or break a line.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define HUMAN_SIZE 24

/* "1.5M", and "2h05m". Each returns `text`. */
const char *human_bytes(uint64_t bytes, char text[static HUMAN_SIZE]);
const char *human_seconds(int64_t seconds, char text[static HUMAN_SIZE]);

/* Whether standard output is a terminal, and so gets headings and human units. */
bool show_is_for_people(void);

enum colour {
    COLOUR_PLAIN,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
};

/* Whether to use colour: only on a terminal that has it, and not under NO_COLOR. */
bool show_has_colour(void);

/* The sequence that selects it, or "" if there is no colour. */
const char *show_colour(enum colour colour);

/* Prints the text with its control characters escaped. */
void show_escaped(const char *text);

/* A JSON string: the text itself, or if that is not UTF-8, its escaped form. May return null. */
json_t *json_from_text(const char *text);

/*
 * Prints a value on one line, without the newline, and frees it. Returns false if it is null or
 * cannot be written.
 */
bool show_json_and_free(json_t *value);
