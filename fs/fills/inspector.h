/*
 * The thread that looks at processes in /proc. The request loop must not: some of those files wait
 * for a lock that their process can have while it waits for us, and a pipeline takes long to trace.
 */
#pragma once

#include "fs/fills/handle.h"

/* Returns 0, or -1 after a report. Stopping only asks; joining waits, without the lock. */
int inspector_start(struct fs *fs);
void inspector_stop(struct fs *fs);
void inspector_join(struct fs *fs);

/* Has the fill's opener looked at again, and the callers that wait for it. News wakes the file. */
void inspector_look(struct fs *fs, struct handle *fill);

/*
 * The inquiry into how a caller is related to the fill, which is begun if it is new. If it is
 * `awaited`, any answer wakes the file. Returns null if memory ran out.
 */
const struct inquiry *inspector_ask(struct fs *fs, struct handle *fill, pid_t caller, bool awaited);

/* Frees the fill's inquiries, as it closes. */
void inspector_drop(struct fs *fs, struct handle *fill);
