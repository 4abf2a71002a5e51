/* The text of .ttlfs/stats. */
#pragma once

#include <stdio.h>

struct fs;

void stats_print(const struct fs *fs, FILE *out);
