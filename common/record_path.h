/*
 * Where the options of a mount that has something to come back to, such as a database, are
 * recorded. The daemon reads and writes the records, and the command asks whether there is one.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Not under $XDG_STATE_HOME, which cron does not set. */
#define RECORDS_BELOW_HOME "/.local/state/ttlfs"
#define RECORDS_PATH       "~" RECORDS_BELOW_HOME

#define RECORD_NAME_SIZE sizeof "0123456789abcdef"

/* Gives the directory of this user's records. Returns false if the user has no home. */
bool record_directory(char path[static PATH_MAX]);

/* Gives the name of a resolved mount point's record. */
void record_name(const char *mount, char name[static RECORD_NAME_SIZE]);
