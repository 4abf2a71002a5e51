/*
 * Reading the value of a flag or an operand, with errors that say how to write it. `what` names the
 * flag in a message. Each function returns 0, or -1 after a report.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

int read_duration(const char *what, const char *text, bool allow_zero, int64_t *duration_ns);

/* These only check the text, for a caller that passes it on to the daemon as it is. */
int check_duration(const char *what, const char *text, bool allow_zero);
int check_date(const char *what, const char *text);

/* Expands a leading tilde, which no shell does in --flag=~/path. */
int read_path(const char *what, const char *text, char path[static PATH_MAX]);
