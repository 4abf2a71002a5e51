/* The entries that belong to a directory without being on a mount, for the commands that list and
 * remove. */
#pragma once

#include <stdbool.h>

#include "cli/home/home.h"

/* Returns 0 to go on, or a negative errno. */
typedef int home_visitor(const struct home *home, void *context);

/*
 * Visits the home that --plain keeps in the directory, and the directory's folder in memory. With
 * `goes_below` it visits the folders of the directories below it too. Returns how many it visited,
 * or -1 after a report.
 */
int unmounted_visit(const char *directory, bool goes_below, home_visitor *visit, void *context);
