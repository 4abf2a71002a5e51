/* Finding the file that a command's name stands for. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/*
 * Searches $PATH as execvp does, and gives a path that has a slash in it. If nothing can be run,
 * returns false and leaves `path` empty.
 */
bool program_find(const char *name, char path[static PATH_MAX], struct stat *status);
