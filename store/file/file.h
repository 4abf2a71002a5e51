/*
 * The contents of files: opening, writing, resizing and closing them. This module joins a value to
 * its node, by making room for each change, charging for it and reporting it. It serves those calls
 * of store.h, and offers the other modules the following.
 */
#pragma once

#include "store/node.h"

struct files {
    struct shortfall *shortfalls; /* of the values that are cut off */
    struct discards discards;
};

/*
 * Sets the size of a file that is open or held. Growing has the errors of a write, and shrinking
 * may return -EAGAIN or -ENOMEM. A size of 0 cannot fail.
 */
int file_truncate(struct store *store, struct node *node, uint64_t size);

/* Sets the times of a file whose value has changed, and tells the policy and the listener. */
void file_note_modified(struct store *store, struct node *node);

/* Sends the event for a value that has changed, unless it is still being filled. */
void file_announce(struct store *store, struct node *node);

/* Fills a new symbolic link, for which there is room. Returns false if memory ran out. */
bool file_write_target(struct store *store, struct node *link, const char *target);

/* Frees the value of a node that is being freed. The caller has refunded its cost. */
void file_free_value(struct store *store, struct node *node);
