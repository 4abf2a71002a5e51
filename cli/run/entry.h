/* Reading and writing an entry: the stored output and exit status of one run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/process/io.h"
#include "cli/run/input.h"
#include "cli/run/request.h"
#include "common/clock.h"

/* This is how an entry starts in its file. It is private to this module. */
struct entry_header {
    char magic[8];
    char name[ENTRY_NAME_SIZE];
    uint8_t status;
    uint8_t input; /* enum input_level */
    struct input_file input_file;
    struct instant made;
    uint64_t size;
};

/*
 * An entry being read or written, with the one block of it that is in memory. Its fields are
 * private. It is too large for the stack.
 */
struct entry {
    int file;
    struct entry_header header;
    size_t length;
    size_t last_frame; /* when writing: its offset in the block, or SIZE_MAX */
    char block[CHUNK_BYTES];
};

/* Opens the request's entry. Returns false unless this user has one that is whole. */
bool entry_open(struct entry *entry, const struct request *request);

/* Like entry_open, but only if the entry is young enough and right for the caller's input. */
bool entry_find(struct entry *entry, const struct request *request);

int64_t entry_age(const struct entry *entry);
bool entry_is_success(const struct entry *entry);

/* Whether the result is known to be right only for callers that have no input. */
bool entry_needs_no_input(const struct entry *entry);

/* Writes the stored output to this process's own. Returns the status to exit with. */
int entry_replay(struct entry *entry);

/* Hands the open entry's descriptor to the caller, who must close it. */
int entry_take_file(struct entry *entry);

/* Starts an entry in `file`, which is borrowed. The other two return 0 or a negative errno. */
void entry_begin(struct entry *entry, int file, const struct request *request);
int entry_append(struct entry *entry, int stream, const char *data, size_t length);
int entry_end(struct entry *entry, int status, enum input_level input);
