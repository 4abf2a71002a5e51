/*
 * Hashing a file, or all of a directory's tree, for a key. Links are followed, since the command
 * will follow them. A path that is missing has a hash too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TREE_HASH_BYTES 16

enum tree_aspect {
    TREE_STAMPS,   /* what stat says of each file, which any change alters */
    TREE_CONTENTS, /* names and bytes, which a copy keeps */
};

/* The file that a path leads to. It is all zeros if there is none. */
struct tree_root {
    dev_t device;
    ino_t inode;
};

struct tree_digest {
    uint8_t stamps[TREE_HASH_BYTES];      /* of everything */
    uint8_t file_stamps[TREE_HASH_BYTES]; /* of everything but directories */
    uint8_t contents[TREE_HASH_BYTES];    /* only for TREE_CONTENTS */
    struct tree_root root;
    bool is_missing;
};

/* Returns 0, or -1 after a report. */
int tree_hash(const char *path, enum tree_aspect aspect, struct tree_digest *digest);

/*
 * Whether the tree has the same files as when it was hashed, and none of them has been written to.
 * Temporary files may have come and gone.
 */
bool tree_is_untouched(const char *path, const struct tree_digest *digest);

/* Whether the path leads to the same file as when it was hashed, or still to none. */
bool tree_has_same_root(const char *path, const struct tree_digest *digest);
