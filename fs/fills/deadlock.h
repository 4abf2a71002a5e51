/*
 * Redirects that wait for each other, as in `cat * | wc > a & cat * | wc > b`. Each waits for a
 * reader that belongs to it, and that reader for the other's end. One reader must be let through.
 */
#pragma once

#include "fs/fills/handle.h"

/*
 * For a lasting redirect, at each look. Asks whether the readers of other redirects belong to it,
 * and if the answers so far close a circle, lets one of its own readers go ahead.
 */
void deadlock_check(struct fs *fs, struct handle *redirect);
