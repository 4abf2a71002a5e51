/*
 * An entry's name, in hex: a hash of its scope, a dash, a hash of its command, and a hash of its
 * whole key. So the entries of one scope, and those of one command in it, have a common prefix.
 */
#pragma once

#include <sha2.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SCOPE_DIGITS        16
#define COMMAND_DIGITS      16
#define KEY_DIGITS          32
#define COMMAND_PREFIX_SIZE (SCOPE_DIGITS + 1 + COMMAND_DIGITS + 1)
#define ENTRY_NAME_SIZE     (COMMAND_PREFIX_SIZE + KEY_DIGITS)

/*
 * This and a uid names a home that --plain made. It differs from the name on a mount, so that
 * callers without --plain do not find entries there that they would never replace.
 */
#define PLAIN_HOME "ttlfs-plain-"

static inline bool is_plain_home(const char *name)
{
    return strncmp(name, PLAIN_HOME, strlen(PLAIN_HOME)) == 0;
}

/* Adds a field to a hash. Its length goes first, so that no two lists of fields read alike. */
void name_add_field(SHA2_CTX *hash, const void *data, size_t length);
void name_add_text(SHA2_CTX *hash, const char *text);

/* Writes the first `count` hex digits of a digest, and a NUL. */
void name_spell(const uint8_t *digest, char *digits, size_t count);

/* Writes `count` hex digits of the text's hash, and a NUL. */
void name_hash_text(const char *text, char *digits, size_t count);

/* Whether a file's name has the form of an entry's. */
bool name_is_entry(const char *name);
