/* Whether a stored entry serves a call, and what follows from that: a hit or a miss. */
#pragma once

#include <stdint.h>

#include "cli/home/home.h"
#include "cli/run/entry.h"
#include "cli/run/request.h"

enum verdict {
    ENTRY_SERVES,
    ENTRY_ABSENT,
    ENTRY_DAMAGED,
    ENTRY_DEAD,
    ENTRY_TOO_OLD,
    ENTRY_IS_FAILURE,
    ENTRY_FOR_OTHER_INPUT,
};

/* Loads the entry from `file`, which may be -1, and judges it. It stays open only if it serves. */
enum verdict lookup_judge(struct entry *entry, int file, const struct request *request);

/* Counts and explains a hit, for which the caller has waited `waited_ns`. */
void lookup_note_hit(const struct home *home, const struct request *request,
                     const struct entry *entry, int64_t waited_ns);

/* Counts and explains a miss. `entry` is as lookup_judge left it. */
void lookup_note_miss(const struct home *home, const struct request *request,
                      const struct entry *entry, enum verdict verdict);
