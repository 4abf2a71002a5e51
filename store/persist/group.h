/*
 * The record of a directory's budget and unit, which lies in the `data` of its row. It is
 * GROUP_NUMBERS integers of 64 bits, little-endian, and then two names of policies, each with a
 * NUL.
 *
 * This is the stored format. Changing it takes a new version, and a migration.
 */
#pragma once

#include "store/persist/ledger.h"
#include "store/persist/schema.h"

enum group_field {
    GROUP_DEPTH,
    GROUP_FLAGS,
    GROUP_SIZE, /* From here on, of a budget. */
    GROUP_TICKS,
    GROUP_TURNOVER,
    GROUP_MAIN_END,
    GROUP_SHARE_SHIFT,
    GROUP_RANK, /* From here on, of a unit. */
    GROUP_TTL,
    GROUP_FILLED,
    GROUP_IDLE,
    GROUP_CLOSED,
    GROUP_NUMBERS,
};

enum group_flag {
    GROUP_IS_UNIT = 1 << 0,
    GROUP_IS_PARTIAL = 1 << 1,
};

#define MOST_GROUP_BYTES (GROUP_NUMBERS * sizeof(int64_t) + 2 * POLICY_NAME_SIZE)

/* Writes the record to `buffer`, and returns it. It is empty if the node needs none. */
struct blob encode_group(const struct ledger *ledger, const struct node *node,
                         char buffer[static MOST_GROUP_BYTES]);

/* Returns false if the record is malformed. */
bool decode_group(const struct ledger *ledger, struct blob record, struct group_image *image);
