/* The text of .ttlfs/stats. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "common/text/escape.h"
#include "fs/libfuse.h"

struct fs;

void stats_print(const struct fs *fs, FILE *out);

/* The text of .ttlfs/budgets: a line of headings, and a line for each that the caller can see. */
void stats_print_budgets(fuse_req_t request, FILE *out);

#define STATS_LONGEST_BUDGET_LINE (512 + ESCAPED_SIZE(PATH_MAX))
