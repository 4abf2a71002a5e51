/*
 * Telling whether a program used its standard input, without reading any of it. A result that
 * depends on input must not be replayed, so when in doubt the answer is that it did.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * What a caller has on standard input, and what a result is known to be right for. A result serves
 * the callers at its own level and below.
 */
enum input_level {
    INPUT_NONE,   /* a terminal, /dev/null, or a pipe or file at its end */
    INPUT_SILENT, /* a pipe or socket that is open, but has nothing yet */
    INPUT_SOME,
    INPUT_USED, /* for a result: it depends on the input, or may, and serves nobody */
};

/* Returns the level of this process's standard input. */
enum input_level input_inspect(void);

/*
 * Identifies the file on standard input. A program can take a file's size, as `wc -c` does, or map
 * it, and leave no trace. So a result that was made with a file there serves only the callers that
 * have the same file, unchanged.
 */
struct input_file {
    int64_t size; /* 0 if it is empty or no file, and then so is the rest */
    int64_t change_ns;
    uint64_t device;
    uint64_t inode;
};

struct input_file input_identify(void);

/* Whether a result that was made with `file` on standard input is right for this process. */
bool input_matches(const struct input_file *file);

/* Puts a line on standard input, so that a read of it can be seen. Returns 0, or -1. */
int input_stand_in(void);

/* Its fields are private. */
struct input_watch {
    enum input_level level;
    int accesses; /* inotify, or -1 */
    off_t before; /* a file's offset, or the bytes that a pipe had */
    bool is_file;
    bool is_relayed;
    bool is_final; /* Nothing more can arrive in the pipe. */
};

/* Call these before and after the program runs. The second returns the level of its result. */
void input_watch_begin(struct input_watch *watch);
enum input_level input_watch_end(const struct input_watch *watch);
