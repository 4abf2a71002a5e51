/*
 * An entry's label tells what it is the result of, which its name cannot. `ttlfs ls` shows it, and
 * --explain compares it with the key that missed. It is a row of fields, each ended by a NUL.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "cli/run/key.h"

#define LONGEST_COMMAND 1024
#define LONGEST_SCOPE   256
#define MOST_PARTS      256
#define PART_DIGITS     8
#define LONGEST_LABEL   (LONGEST_COMMAND + PATH_MAX + LONGEST_SCOPE + MOST_PARTS * PART_DIGITS + 1)

enum label_field {
    LABEL_COMMAND,
    LABEL_DIRECTORY,
    LABEL_SCOPE,
    LABEL_PARTS, /* the first digits of the digest of each part of the key */
};

/* Any bytes may be read into it. */
struct label {
    size_t length;
    char bytes[LONGEST_LABEL];
};

void label_make(struct label *label, char *const *program, const struct run_key *key);

/* Returns "" for a field that the label lacks. */
const char *label_field(const struct label *label, enum label_field field);

bool label_has_part(const struct label *label, const struct key_part *part);

/* Writes the command as it could be typed, cut to fit. Returns the length. */
size_t label_quote_command(char *const *program, char text[static LONGEST_COMMAND]);
