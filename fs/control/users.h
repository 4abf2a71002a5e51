/*
 * What each user of a shared mount has to themselves: a lock file and a staging directory in the
 * control directory, which are made when they are first looked up, and the name of the directory in
 * which `ttlfs run` keeps their entries.
 */
#pragma once

#include "fs/libfuse.h"

/* Whether the fixture has a name that leads each user to a different node. */
bool users_is_personal(const struct node *node);

/* Whether the name is reserved for another user than the caller. */
bool users_reserve(fuse_req_t request, const char *name);

/* As store_lookup, for a parent that is a fixture. */
int users_lookup(fuse_req_t request, struct node *parent, const char *name, struct node **node);

/*
 * The directory that a staged file's name says it is meant for, so that it spends that one's
 * budget. Returns null if it names none, or one that the caller has no right to write in.
 */
const struct node *users_destination(fuse_req_t request, const char *name);
