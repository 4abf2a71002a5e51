/* Reading and writing an entry: the stored output and exit status of one run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/process/io.h"
#include "cli/run/input.h"
#include "cli/run/label.h"
#include "cli/run/name.h"

/* What is known of a result when its run ends. */
struct result {
    int status;
    enum input_level input;
    struct input_file input_file;
    int64_t run_ns;      /* how long the run took */
    int64_t lifetime_ns; /* from its end; or NEVER */
};

#define BOOT_ID_SIZE   38
#define HEADER_NUMBERS 12

/* This is how an entry starts in its file. It is private to this module. */
struct entry_header {
    char magic[8];
    char name[ENTRY_NAME_SIZE];
    char boot_id[BOOT_ID_SIZE];
    uint64_t numbers[HEADER_NUMBERS]; /* little-endian */
};

/*
 * An entry being read or written, with the one block of it that is in memory. Callers may read the
 * first four fields. It is too large for the stack.
 */
struct entry {
    int file;
    struct result result; /* once it is loaded or ended */
    int64_t mtime_ns;     /* once it is loaded */
    uint64_t size;        /* of the file; while it is written, of the blocks so far */

    struct entry_header header;
    size_t length;
    size_t last_frame; /* when writing: its offset in the block, or SIZE_MAX */
    char block[CHUNK_BYTES];
};

/* Opens an entry's file without following a link. Returns the descriptor, or -1. */
int entry_open_file(int directory, const char *path, int more_flags);

/*
 * Takes over `file`, which may be -1. Returns false, having closed it, unless it is a whole entry
 * of that name and of this user's.
 */
bool entry_load(struct entry *entry, int file, const char *name);

/* Like entry_load, but does not count as a use, reads only the header, and closes the file. */
bool entry_peek(struct entry *entry, int directory, const char *name);

/*
 * For a loaded entry that another host may have made: works out from its key's deadline when its
 * run ended, since that host's clock may differ from ours by any amount.
 */
void entry_date_by_deadline(struct entry *entry);

/* The time since its run ended, or NEVER if that cannot be told. */
int64_t entry_age(const struct entry *entry);

/* Returns 0 or less for a dead entry, and NEVER for one that has no deadline. */
int64_t entry_time_left(const struct entry *entry);

/* When its run began, on the wall clock. */
int64_t entry_start(const struct entry *entry);

/* Writes the stored output to this process's own. Returns the status to exit with. */
int entry_replay(struct entry *entry);

/*
 * These two work on the file of an entry that is not finished too. They return 0 or a negative
 * errno, as do the last two below.
 */
int entry_write_label(int file, const struct label *label);
int entry_read_label(int file, struct label *label);

/* Starts an entry in `file`, which is borrowed. */
void entry_begin(struct entry *entry, int file, const char *name, const struct label *label);
int entry_append(struct entry *entry, int stream, const char *data, size_t length);
int entry_end(struct entry *entry, const struct result *result);
