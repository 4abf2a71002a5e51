/* Output for people and for programs. Users' text stays inert in both. */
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

/* Not off a terminal, nor under NO_COLOR. */
bool show_has_colour(void);

/* The sequence that selects it, or "" if there is no colour. */
const char *show_colour(enum colour colour);

/* Prints as escape_text has it. */
void show_escaped(const char *text);

/* A JSON string: the text itself, or if that is not UTF-8, its escaped form. May return null. */
json_t *json_from_text(const char *text);

/* Prints a value on one line, without the newline, and releases it. False if it is null. */
bool show_json(json_t *value);
