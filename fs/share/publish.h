/*
 * Giving a key a new value on the server, with its deadline, in one step.
 *
 * A large value is uploaded in pieces to a scratch key, which is then renamed. Later changes wait
 * behind it, so that the server makes them in order; fetches do not.
 *
 * The server reports our own scripts' changes back to us, but not our plain commands'. So whatever
 * needs no condition is published by plain commands, and its copy stays fresh.
 */
#pragma once

#include "fs/share/changes.h"
#include "fs/share/drafts.h"

struct publications {
    struct publication *unsent; /* The first is being uploaded. */
};

/* Returns 0, or the negative errno for which the node's value cannot be published. */
int publish_check(const struct fs *fs, const struct draft *draft, const struct node *node);

/* Whether the value is small enough to be copied, so that the node may change at once. */
bool publish_is_instant(const struct node *node);

/*
 * Publishes a draft under its own path. Returns the change, which a request may wait for, or null
 * after counting a failure.
 */
struct change *publish_draft(struct fs *fs, struct draft *draft, struct node *node);

struct renaming {
    const char *from_path; /* null for a staged file */
    const char *to_path;
    const struct node *to_directory;
    bool may_replace;

    /* The value to publish under the new name; or both null, to rename the server's key. */
    struct draft *draft;
    struct node *node;
};

/* Renames on the server, and leaves the local node as it is. Returns null if memory ran out. */
struct change *publish_renaming(struct fs *fs, const struct renaming *renaming);

/* Counts and logs a value that its writer believes to be stored, and that is not. */
void publish_note_failure(struct fs *fs, const char *path, int error);
