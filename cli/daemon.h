/* Starting the daemon, which is a program of its own so that the command starts fast. */
#pragma once

/* Replaces this process, or reports and returns the status to exit with. */
int daemon_exec(const char *const *arguments);

/*
 * Has a daemon that owes nothing to this caller mount the directory, with $TTLFS_OPTIONS or the
 * options that it remembers. Returns its status once it has failed or the mount answers.
 */
int daemon_mount_on_demand(const char *directory);
