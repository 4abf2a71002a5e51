/*
 * Fetching a large value into its hollow copy, a piece at a time, so that neither the daemon nor
 * the server is kept from others for long.
 *
 * The pieces are of one value only if the key did not change meanwhile, so at the end we catch up
 * with the server's invalidations. A key that changes faster than it can be read would never pass
 * that test, so later attempts read from a snapshot, which the server makes with COPY.
 */
#pragma once

#include "fs/share/fetch.h"

#define DOWNLOAD_PIECE STORE_LARGEST_READ

/* Ends with fetch_end. */
void download_start(struct fs *fs, struct fetch *fetch, const struct node *node);
