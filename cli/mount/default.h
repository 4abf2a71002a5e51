/* The mount that a command uses when it is given no directory. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * Gives $TTLFS_DIR, or else /tmp/ttlfs-UID/mnt, whose parent must be private and is made if
 * `create_parent` is set. Nothing need be mounted there. Returns 0, or -1 after a report.
 */
int default_mount_path(char path[static PATH_MAX], bool create_parent);
