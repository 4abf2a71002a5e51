/*
 * share=: a Redis or Valkey server is the store, and this mount is a near cache of it. This header
 * is all that the rest of the daemon knows of that. On any other mount `fs->share` is null, and
 * none of these but share_begin may be called. docs/architecture.md has the design.
 *
 *   handlers.h    the wrappers around the ordinary handlers
 *   copies.h      the local copies; fetch.h and download.h bring them, and news.h makes them stale
 *   drafts.h      files that are being written; publish.h sends them, in the order of changes.h
 *   catalog.h     the names for listings
 *   claims.h      reservations and locks
 *   link.h        calls to the server, over dial.h and connection.h; scripts.h has what they run
 */
#pragma once

#include "fs/libfuse.h"

/* Connects, if the options name a server. Returns 0, or -1 after a report. */
int share_begin(struct fs *fs);

/* Puts its own handlers in front of those in the table. */
void share_wrap_operations(struct fs *fs, struct fuse_lowlevel_ops *operations);

/* The descriptor is readable when the server has sent something. The loop needs no lock for these.
 */
int share_descriptor(const struct fs *fs);
bool share_has_input(struct fs *fs);

/* Takes in what the server has sent, and notices if it has gone. Call it before serving a request.
 */
void share_catch_up(struct fs *fs, bool has_input);

/* Sends what is queued, and does what has fallen due. Returns when something next will. */
int64_t share_run_timers(struct fs *fs);

/* Whether the store's events are only of copies being fetched or dropped, which are not news. */
bool share_is_installing(const struct fs *fs);

void share_print_stats(const struct fs *fs, FILE *out);

/*
 * Without the lock, once the loop has ended: waits until the server has all that was closed, or has
 * gone. Returns 0, or -1 if a value could not be published meanwhile.
 */
int share_end(struct fs *fs, bool were_files_closed);
void share_free(struct fs *fs);
