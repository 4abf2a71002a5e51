/*
 * What /proc shows of a process and its descriptors. A descriptor's link is only read, and never
 * followed: it may lead into our own mount. These may block, and need no lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t id; /* 0 if it cannot be seen */
    pid_t parent;
};

struct process process_of(pid_t thread);

/* A zombie has ended. One that we may not look at has not. */
bool process_has_ended(pid_t id);

/* Whether it was started before a time on the boot clock, for certain: /proc counts in ticks. */
bool process_is_older(pid_t id, int64_t boot_ns);

/* How a process has one file, which is given by its inode number, open for writing. */
enum output_use {
    NOT_OUTPUT,
    OUTPUT_ONLY,
    OUTPUT_AND_ERROR,
    OUTPUT_AND_ELSEWHERE,
};

enum output_use process_output_use(pid_t id, uint64_t inode);

#define MOST_PIPES 256

/* A set of pipes, by their inode numbers. Those that do not fit are left out. */
struct pipes {
    size_t count;
    uint64_t inodes[MOST_PIPES];
};

bool pipes_have(const struct pipes *pipes, uint64_t inode);
void pipes_add(struct pipes *pipes, uint64_t inode);

/*
 * The pipes that a process reads, and those that it writes. One of which it has both ends, as with
 * make's job server, is no stage of a pipeline and is left out.
 */
void process_pipes(pid_t id, struct pipes *reads, struct pipes *writes);
