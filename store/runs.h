/*
 * Counting for `ttlfs run`. One call of it may look its entry up several times, or open one and
 * find it too old. So it reports each outcome itself, and its lookups and opens are not counted.
 */
#pragma once

#include <stdbool.h>

#include "store/store.h"

/* Whether a failed lookup of the name is ttlfs's own business, and so is no miss. */
bool runs_is_own_lookup(const struct node *parent, const char *name);

/* Whether reading the file is ttlfs's own business, and so is no hit. */
bool runs_is_own_file(const struct node *file);
