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

enum asker {
    ASKED_IN_PASSING,
    ASKED_BY_READER, /* who waits for the fill meanwhile, and is asked about again at each look */
    ASKED_BY_WAITER, /* who waits for the answer, so that any answer wakes the file */
};

/* The inquiry into how a caller is related to the fill, or null if there is none. */
struct inquiry *inspector_find(const struct handle *fill, pid_t caller);

/* The same, but begins it if it is new. Returns null if memory ran out. */
const struct inquiry *inspector_ask(struct fs *fs, struct handle *fill, pid_t caller,
                                    enum asker asker);

/* Frees the fill's inquiries, as it closes. */
void inspector_drop(struct fs *fs, struct handle *fill);
