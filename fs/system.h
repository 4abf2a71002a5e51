/* What /proc and /sys tell of the kernel's parameters, and of the processes that call us. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns the number in a file, or 0 if this kernel has no such parameter. */
int64_t system_parameter(const char *path);

/* Reads as much of /proc/ID/NAME as fits. Returns false if it cannot be read. */
bool system_read_process(pid_t id, const char *name, char *text, size_t size);

/* The number after `name` in such a text, or `otherwise`. A name starts with its line's newline. */
uint64_t system_field(const char *text, const char *name, int base, uint64_t otherwise);

/*
 * Whether a thread that was interrupted has a signal that should end its call. Being stopped and
 * continued does not count, nor do the signals that are ignored by default, since on other
 * filesystems no call fails for those. If the thread cannot be seen, any signal counts.
 */
bool system_is_signalled(pid_t thread);
