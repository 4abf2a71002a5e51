/* Starting the daemon, which is a program of its own so that the command starts fast. */
#pragma once

#define DAEMON "mount.ttlfs"

/* Replaces this process, or reports and returns the status to exit with. */
int daemon_exec(const char *const *arguments);

/* Runs the daemon until it exits or detaches, and returns its status. */
int daemon_run(const char *const *arguments);

/* Returns 0 if the daemon would take $TTLFS_OPTIONS, or else reports and returns its status. */
int daemon_check_options(void);

/*
 * Starts a daemon for the directory, with $TTLFS_OPTIONS or the options that it remembers, and
 * without this process's environment and limits. Returns its status once it has failed or the mount
 * answers.
 */
int daemon_mount_on_demand(const char *directory);
