/* The text of .ttlfs/stats. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "common/text/escape.h"

struct fs;

void stats_print(const struct fs *fs, FILE *out);

/* The text of .ttlfs/budgets: a line of headings, and a line for each directory's budget. */
void stats_print_budgets(const struct fs *fs, FILE *out);

#define STATS_LONGEST_BUDGET_LINE (512 + ESCAPED_SIZE(PATH_MAX))
