/*
 * The request loop. One thread serves everything in the order that it arrives, which is what puts
 * the end of a fill before whatever its writer does next.
 */
#pragma once

struct fs;

enum loop_end {
    LOOP_FAILED = -1, /* after a report */
    LOOP_SIGNALLED,
    LOOP_DISCONNECTED,
};

/* Serves until the mount goes or the descriptor `signals` is readable. Call it without the lock. */
enum loop_end loop_run(struct fs *fs, int signals);
