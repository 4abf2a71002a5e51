/* Walking a tree on a mount, whose files may expire or move during the walk. */
#pragma once

#include <sys/stat.h>

struct walked {
    const char *path; /* from the top of the walk; it may be too long for a system call */
    const char *name; /* in the working directory, during the visit; "." for the top */
    const struct stat *status;
};

/* Returns 0 or a negative errno. The walk reports it and goes on, unless the file has just gone. */
typedef int walk_visitor(const struct walked *file, void *context);

/*
 * Visits the open directory `top` and all below it on the mount, in order of name, each directory
 * before it is read. It changes the working directory. Returns the status to exit with.
 */
int walk(int top, walk_visitor *visit, void *context);
