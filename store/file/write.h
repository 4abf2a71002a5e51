/* The steps of a write, which fallocate shares. Null `data` allocates a range without writing. */
#pragma once

#include "store/node.h"

/* Returns -EINVAL or -EFBIG unless the range lies within the offsets that a file can have. */
int write_check_range(off_t offset, uint64_t length);

/*
 * Makes room for a range, evicting only as much as one file may. Returns evict_make_room's errors.
 */
int write_make_room(struct store *store, struct node *node, const char *data, uint64_t offset,
                    uint64_t length);

/*
 * Writes a range for which there is room, and charges for it. Returns how much it did, which is
 * less than `length` if memory ran out.
 */
uint64_t write_range(struct store *store, struct node *node, const char *data, uint64_t offset,
                     uint64_t length);

/*
 * Whether a failed write through this handle cuts the value off. If the policy never evicts, or the
 * file is pinned and written through a mapping, what was written stays as it would on a full disk.
 */
bool write_must_be_whole(struct store *store, const struct node *node, store_handle handle);
