/*
 * Opening a mount's control files. All of this goes by the path of the mount's root, so that a
 * watcher keeps nothing open between readings, and the mount can be unmounted meanwhile.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/*
 * Finds the root of the mount that `directory` is on, or of the default mount if that is null.
 * Returns 0, or -1 after a report.
 */
int control_find_mount(const char *directory, char mount[static PATH_MAX]);

/* The same, and also gives the directory's path from that root, which for the root is empty. */
int control_find_directory(const char *directory, char mount[static PATH_MAX],
                           char below[static PATH_MAX]);

/*
 * Tells, after a read failed, whether the mount was unmounted rather than its daemon having died.
 * It may wait a second to know.
 */
bool control_was_unmounted(const char *mount);

/* Opens a control file, or with "." their directory. Returns the descriptor or a negative errno. */
int control_open(const char *mount, const char *name, int flags);

/* Opens a control file as a stream to read. Returns 0 or a negative errno. */
int control_open_stream(const char *mount, const char *name, int flags, FILE **stream);

/* Closes such a stream. Returns `error`, or if that is 0, any that reading or closing met. */
int control_close_stream(FILE *stream, int error);
