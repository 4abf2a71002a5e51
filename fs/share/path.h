/*
 * The names of things on the server. File a/b has the path "a/b", and its key is the prefix and its
 * path. A directory's marker is the key for its path and a slash; the root's path is empty.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fs/options/options.h"

#define KEY_SIZE (SHARE_PREFIX_SIZE + PATH_MAX + 1)

/* What a key that the server has named stands for. */
enum key_kind {
    KEY_FOREIGN, /* nothing that could be in a mount */
    KEY_OF_FILE,
    KEY_OF_DIRECTORY,
};

/* The key may be any bytes. `path` is set unless it is foreign. */
enum key_kind path_from_key(const char *prefix, const char *key, size_t length,
                            char path[static PATH_MAX]);

/* Whether a name is that of somebody's `ttlfs run` results, which stay on their host. */
bool name_is_private(const char *name);

/* Adds a name to a path. Returns 0 or -ENAMETOOLONG. */
int path_append(char path[static PATH_MAX], const char *name);

/* Whether the path is the directory's or lies below it. */
bool path_is_within(const char *path, const char *directory);

/* The last name of a path that is not the root's. */
const char *path_base_name(const char *path);

uint64_t path_hash(const char *path);
