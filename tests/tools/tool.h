/* What the suites' programs share. Any surprise ends them with a message and status 1. */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/util.h"

#define NAME_SIZE 64

/* The value of a call that returns an int, which must not be negative. */
#define MUST(call) must(call, #call)

static inline int must(int result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static inline bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static inline int number(const char *text)
{
    char *end;
    const long value = strtol(text, &end, 10);

    if (end == text || *end || value < 0 || value > INT32_MAX)
        errx(EXIT_FAILURE, "bad number '%s'", text);
    return (int)value;
}

static inline int64_t now_ns(clockid_t clock)
{
    struct timespec time;

    MUST(clock_gettime(clock, &time));
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* A number that looks random, and follows from `number` alone. */
static inline uint64_t scrambled(uint64_t number)
{
    return XXH3_64bits(&number, sizeof number);
}

/* Whether a call by path found its file. ENOENT is the only excuse. */
static inline bool found(long result, const char *call)
{
    if (result < 0 && errno != ENOENT)
        err(EXIT_FAILURE, "%s", call);
    return result >= 0;
}

/* As a shell's `>` does it. */
static inline void put(const char *path, const void *data, size_t length)
{
    const int file = MUST(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));

    if (write(file, data, length) != (ssize_t)length)
        err(EXIT_FAILURE, "write to %s", path);
    MUST(close(file));
}

static inline int set_ttl(const char *path, int ttl_ms)
{
    char text[NAME_SIZE];
    const int length = MUST(snprintf(text, sizeof text, "%dms", ttl_ms));

    return setxattr(path, "user.ttl", text, (size_t)length, 0);
}

/* Runs `work` in that many processes at once, and returns whether all of them succeeded. */
static inline bool in_parallel(int count, void (*work)(int index, const void *context),
                               const void *context)
{
    bool succeeded = true;

    for (int i = 0; i < count; i++) {
        if (MUST(fork()) == 0) {
            MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
            work(i, context);
            _exit(EXIT_SUCCESS);
        }
    }
    for (int i = 0; i < count; i++) {
        int status;
        MUST(wait(&status));
        succeeded = succeeded && status == 0;
    }
    return succeeded;
}
