/*
 * ttlfs run, in parts.
 *
 * A result is one file, an entry, in its user's home on the mount: DIR/ttlfs-run-UID/SCOPE-KEY. It
 * is written in the staging place and renamed home, so it appears, expires and is evicted whole. A
 * lock file beside it there lets only one caller run the command.
 */
#pragma once

#include "cli/place.h"

#define RUN_COMMAND_ATTRIBUTE "user.ttlfs.command"
#define LONGEST_DESCRIPTION   1024

/* How each warning ends. */
#define NOT_CACHED "; the result is not cached"

#define SCOPE_DIGITS    16
#define KEY_DIGITS      48
#define ENTRY_NAME_SIZE (SCOPE_DIGITS + 1 + KEY_DIGITS + 1)

enum run_flag {
    RUN_TTL,
    RUN_STALE,
    RUN_SCOPE,
    RUN_ENV,
    RUN_MODTIME,
    RUN_NO_CWD,
    RUN_STDIN,
    RUN_CACHE_FAILURES,
    RUN_FORCE,
    RUN_WARM,
    RUN_FORGET,
    RUN_CACHED_ONLY,
    RUN_DIR,
};

/*
 * What a caller has on standard input, and what a result is known to be right for. A result serves
 * the callers at its own level and below.
 */
enum input_level {
    INPUT_NONE,   /* a terminal, /dev/null, or a pipe or file at its end */
    INPUT_SILENT, /* a pipe that is open, but has nothing yet */
    INPUT_SOME,
    INPUT_USED, /* for a result: it depends on the input, or may, and serves nobody */
};

struct run {
    const struct invocation *invocation;
    int64_t ttl_ns;
    int64_t stale_ns;       /* or NEVER */
    int64_t failure_ttl_ns; /* or 0 */
    enum input_level input;
    bool input_is_in_key;
    char directory[PATH_MAX];
    char name[ENTRY_NAME_SIZE];
};

/* key.c */

/* Sets `name`, and with --stdin reads the input. Returns 0, 1 if there can be no key, or -1. */
int run_make_name(struct run *run);

bool run_is_entry_name(const char *name);

/* How the names of a scope's entries start. */
void run_hash_scope(const char *scope, char digits[static SCOPE_DIGITS + 1]);

/* The command as it could be typed, cut to fit. Returns the length. */
size_t run_describe(char *const *program, char text[static LONGEST_DESCRIPTION]);

/* input.c */

enum input_level input_inspect(void);

/*
 * Taking a file's size, as `wc -c` does, or mapping it leaves no trace. So a result that was made
 * with a file on standard input serves only the callers that have the same file, unchanged.
 */
struct input_file {
    int64_t size; /* 0 if it is empty or no file, and then so is the rest */
    int64_t change_ns;
    uint64_t device;
    uint64_t inode;
};

struct input_file input_identify(void);
bool input_matches(const struct input_file *file);

/* Puts a line on standard input, so that a read of it can be seen. Returns 0, or -1. */
int input_stand_in(void);

struct input_watch {
    enum input_level level;
    int accesses; /* inotify, or -1 */
    off_t before; /* a file's offset, or the bytes that a pipe had */
    bool is_file;
    bool is_final; /* Nothing more can arrive in the pipe. */
};

/* Around the command. The end gives the level of its result. */
void input_watch_begin(struct input_watch *watch);
enum input_level input_watch_end(const struct input_watch *watch);

/* lock.c */

/*
 * Returns 0, or -1 with errno set: to EWOULDBLOCK if it is taken and we may not wait, and to
 * EDEADLK if its holder may be waiting for our output.
 */
int lock_take(const struct place *place, const struct run *run, bool may_wait);
void lock_release(void);

/*
 * write_all, but gives the lock up if the reader stalls. It may be a pager, or be waiting for this
 * very lock, as in `ttlfs run -- list | while read ...; do ttlfs run -- list`.
 */
bool lock_write_or_yield(int stream, const char *data, size_t length);
bool lock_was_yielded(void);

/* entry.c */

struct entry_header {
    char magic[8];
    char name[ENTRY_NAME_SIZE];
    uint8_t status;
    uint8_t input; /* enum input_level */
    struct input_file input_file;
    struct instant made;
    uint64_t size;
};

/* An entry being read or written, and the block of it that is in memory. */
struct entry {
    int file;
    struct entry_header header;
    size_t length;
    size_t last_frame; /* when writing: its offset in the block, or SIZE_MAX */
    char block[CHUNK_BYTES];
};

/* Returns false unless this user has a whole entry for the run. */
bool entry_open(struct entry *entry, const struct run *run);

int64_t entry_age(const struct entry *entry);

/* Returns the status to exit with. */
int entry_replay(struct entry *entry);

/* These return false with errno set. */
void entry_begin(struct entry *entry, int file, const struct run *run);
bool entry_append(struct entry *entry, int stream, const char *data, size_t length);
bool entry_end(struct entry *entry, int status, enum input_level input);

/* For a failed write to the caller's own output: the status to exit with. */
int output_failure(int error);

/* miss.c */

enum run_motive {
    FOR_A_MISS,    /* unless another caller has stored it meanwhile */
    FOR_STALENESS, /* in the background, unless another caller is at it or has been */
    FOR_WARMING,   /* in the background, unless another caller is at it */
    BY_FORCE,
};

/* Opens the entry if it may be replayed to this caller, and is younger than `oldest_ns`. */
bool run_find(const struct run *run, struct entry *entry, int64_t oldest_ns);

/* Each returns the status to exit with. `entry` is only scratch space. */
int run_and_store(const struct run *run, struct entry *entry, enum run_motive motive);
int run_uncached(const struct run *run);
int run_forget(const struct run *run);

/*
 * Keeps the runs in progress for a home, whose entries' names start with `prefix`, from being
 * stored. Returns false with errno set.
 */
bool run_cancel(const struct place *place, ino_t home, const char *prefix);
