/*
 * The Lua scripts by which the server tests and changes a key in one step. Their text is fixed:
 * names and values reach them only as arguments. Each is sent in full every time, so a server that
 * has restarted needs no preparing. A refusal is a status that names an errno.
 *
 * Times cross the network as milliseconds left, never as dates, so no two clocks need agree.
 */
#pragma once

#include "fs/libfuse.h"
#include "fs/share/command.h"
#include "fs/share/path.h"

/* Below the prefix, the keys that are ttlfs's own. No file can have such a path. */
#define OWN_KEYS         CONTROL_NAME "/"
#define RESERVATION_KEYS OWN_KEYS "reserved/"

/* As PTTL gives them. */
#define MILLISECONDS_NEVER  (-1)
#define MILLISECONDS_ABSENT (-2)

/* scripts.c says what each takes after the path, and what it returns. */
extern const char script_fetch[], script_snapshot[], script_commit[], script_remove_if[],
    script_increment[], script_set_ttl[], script_set_default_ttl[], script_make_directory[],
    script_scan[], script_classify[], script_claim[], script_renew_claim[];

/* Starts the command that runs a script on a path. */
void script_begin(const struct fs *fs, struct command *command, const char *script,
                  const char *path);

/* The server's key for a path, or with `is_marker` for a directory's. Returns `key`. */
const char *key_for(const struct fs *fs, const char *path, bool is_marker,
                    char key[static KEY_SIZE]);

/* A duration for the server. One that has run out gives 0. */
int64_t milliseconds_for(int64_t duration_ns);

/* Adds that, or an empty word if none is given. */
void command_add_duration(struct command *command, bool is_given, int64_t duration_ns);

/*
 * The deadline for a PTTL. It counts from when the question was sent, so it is never later than the
 * server's.
 */
int64_t deadline_from(int64_t sent_ns, int64_t milliseconds);
