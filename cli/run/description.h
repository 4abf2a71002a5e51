/* The command line that an entry keeps in an attribute, for `ttlfs ls` to show. */
#pragma once

#include <stddef.h>

#define RUN_COMMAND_ATTRIBUTE "user.ttlfs.command"
#define LONGEST_DESCRIPTION   1024

/* Writes the command as it could be typed, cut to fit. Returns the length. */
size_t description_make(char *const *program, char text[static LONGEST_DESCRIPTION]);
