/* Reading and writing through descriptors, past short transfers and interruptions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHUNK_BYTES (128 * 1024)

/* Takes some of what came from the standard descriptor `stream`. Returns false to refuse more. */
typedef bool chunk_taker(void *context, int stream, const char *data, size_t length);

/* Returns 0 or a negative errno. */
int write_all(int file, const void *data, size_t length);

/* Sets an attribute to text, or does nothing if `value` is null. Returns 0 or a negative errno. */
int set_attribute(int file, const char *name, const char *value, int flags);

/* Tells the mount how long a file's value took to make. A failure only lowers its worth. */
void set_cost(int file, int64_t duration_ns);

/* Sets a file's times to the present, if it can be written to. */
void touch_file(int file);

/* Passes all of standard input to `take`. Returns 0, or -1 after a report or if `take` refused. */
int drain_input(chunk_taker *take, void *context);

/* Ends as a program does whose output failed with a negative errno, or returns the exit status. */
int output_failure(int error);
