/*
 * The key of a call. Two calls share an entry if they agree in everything that can matter. Each
 * such thing is a part with a SHA-256 of its own, so that a miss can be traced to the part that
 * differs.
 */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/arguments/invocation.h"
#include "cli/run/name.h"
#include "cli/run/tree.h"

/* These numbers are hashed, so changing one makes every stored entry miss. */
enum part_kind {
    PART_COMMAND,
    PART_PROGRAM,
    PART_USER,
    PART_DIRECTORY,
    PART_SCOPE,
    PART_VARIABLE,
    PART_FILE,
    PART_MODTIME,
    PART_INPUT,
};

struct key_part {
    enum part_kind kind;
    const char *subject; /* borrowed: the name or path that it is about, or "" */
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct tree_digest tree; /* of PART_FILE and PART_MODTIME */
};

struct run_key {
    bool is_shared; /* It has nothing that differs from host to host without changing the result. */
    char name[ENTRY_NAME_SIZE];
    char program[PATH_MAX]; /* the file that the command's name resolves to, or "" */
    const char *scope;      /* borrowed */
    char *directory;        /* the working directory, or null if that is left out */
    struct key_part *parts; /* in an order that does not depend on that of the flags */
    size_t part_count;
};

enum key_result {
    KEY_FAILED = -1, /* It has reported why. */
    KEY_MADE,
    KEY_IMPOSSIBLE, /* The call can have no key, and so cannot be cached. */
};

/* Works out the key, for which --stdin reads all of the input. Always call run_key_free after. */
enum key_result run_key_make(struct run_key *key, const struct invocation *invocation);
void run_key_free(struct run_key *key);

/* Returns a path whose change since the key was made would make a stored result wrong, or null. */
const char *run_key_changed_file(const struct run_key *key);
