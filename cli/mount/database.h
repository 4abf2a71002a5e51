/* $TTLFS_OPTIONS counts only when a mount is made, so a live mount may lack what it asks for. */
#pragma once

/*
 * Warns if the directory is on a mount that lacks the database in $TTLFS_OPTIONS. Makes no system
 * call if that names none.
 */
void database_warn_if_lacking(const char *directory);
