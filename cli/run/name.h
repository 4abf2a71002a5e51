/*
 * Naming entries. Two calls share an entry if they agree in everything that the caller says can
 * matter, so the name is a SHA-256 of all that.
 */
#pragma once

#include <stdbool.h>

#include "cli/arguments/invocation.h"
#include "cli/run/request.h"

/*
 * Works out the name of the call's entry, for which --stdin reads all of the input. Returns 0, 1 if
 * the call can have no name and so cannot be cached, or -1 after a report.
 */
int name_make(const struct invocation *invocation, char name[static ENTRY_NAME_SIZE]);

/* Whether a file's name has the form of an entry's. */
bool name_is_entry(const char *name);

/* Gives the digits with which the names of a scope's entries start. */
void name_hash_scope(const char *scope, char digits[static SCOPE_DIGITS + 1]);
