/*
 * What a plain home holds, kept in a small file there so that a call need not look at every entry.
 * Between sweeps the figures only grow, so they may be too high; each sweep puts them right.
 * Functions that return an int give 0 or a negative errno.
 */
#pragma once

#include <stdint.h>

#define USAGE_NAME "usage"

/* Times are on the wall clock. A home that has no such file reads as all zeros. */
struct usage {
    uint64_t bytes;
    uint64_t entries;
    int64_t first_deadline_ns; /* No entry dies before this. */
    int64_t last_sweep_ns;
};

/* The room that an entry of this size takes. */
uint64_t usage_of_size(uint64_t size);

int usage_read(int home, struct usage *usage);

/* Changes the figures, while other processes are kept from doing so, and gives the new ones. */
typedef void usage_changer(struct usage *usage, const void *context);
int usage_change(int home, usage_changer *change, const void *context, struct usage *usage);

/* Counts a new entry. */
int usage_add(int home, uint64_t size, int64_t lifetime_ns, struct usage *usage);
