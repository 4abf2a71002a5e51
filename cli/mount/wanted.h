/* The options that a mount made on demand would get. Those that are malformed are left to the
 * daemon. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Gives the value of the option's last use in $TTLFS_OPTIONS, cut to fit. Returns false if none. */
bool wanted_option(const char *name, char value[static PATH_MAX]);

/*
 * Whether the keys of a resolved directory are meant to outlast its mount: either $TTLFS_OPTIONS
 * says so, or options are remembered for that directory or one above it.
 */
bool wanted_to_last(const char *directory);
