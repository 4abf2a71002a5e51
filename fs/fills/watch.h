/*
 * Looking at a fill that lasts: soon after its open, to tell whether it is a redirect, and then a
 * few times a second. A fill that closes within 2 ms, as most do, is never looked at.
 *
 * A fill keeps its file's TTL from starting only while its opener lives and the file is being
 * written to. Otherwise a forgotten descriptor would keep a token alive for as long as it is open.
 */
#pragma once

#include "fs/fills/handle.h"

void watch_begin(struct fs *fs, struct handle *fill);
void watch_end(struct fs *fs, struct handle *fill);

/* The fills that have had their first looks, linked by `next_watched`. */
struct handle *watch_lasting(const struct fs *fs);

/* Just before any write to the file. */
void watch_note_write(struct fs *fs, struct open_file *file);
