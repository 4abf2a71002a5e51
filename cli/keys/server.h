/*
 * Asking the server of a share= mount, by way of the daemon. There a lock on this host would keep
 * nobody off a key, so the server itself tests and changes it in one step.
 *
 * The functions that return an int return 0 or a negative errno.
 */
#pragma once

#include <stdint.h>

#include "cli/keys/key.h"

/* As strerror, for the negative errnos of these functions too. */
const char *server_explain(int error);

/* Makes the next look at the key ask the server, even if the news of a change is still on its way.
 */
int server_refresh(const struct key *key);

/* `ttl_ns` is for a counter that has none, or 0. It is -EDOM if the key holds no number. */
int server_increment(const struct key *key, int64_t step, int64_t ttl_ns, int64_t *count);

/* -ECANCELED if the key does not hold the line. */
int server_remove_if(const struct key *key, const char *line);

/* Makes a staged file's rename fail with ECANCELED, unless the key holds `line`, or for null
 * exists. */
int server_require(const struct key *key, int staged_file, const char *line);

/*
 * Takes the lock on a name in the location's directory from all hosts, for as long as `lock_file`,
 * one of the mount's, stays open, and the staged file `watched_inode`, unless that is 0, shows
 * progress. It is -EBUSY if somebody has it; try again after SERVER_LOCK_NAP.
 */
#define SERVER_LOCK_NAP (25 * MILLISECOND)
int server_try_lock(const struct location *location, int lock_file, const char *name,
                    ino_t watched_inode);
