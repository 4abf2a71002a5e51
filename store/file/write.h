/* The steps of a write, which fallocate shares. Null `data` allocates a range without writing. */
#pragma once

#include "store/node.h"

/* Returns -EINVAL or -EFBIG unless the range lies within the offsets that a file can have. */
int write_check_range(off_t offset, uint64_t length);

/* Whether the value will be in a file after this write. */
bool write_is_backed(const struct store *store, const struct node *node, const char *data,
                     uint64_t offset, uint64_t length);

/*
 * Makes room under every limit for a value in a file to reach to `end`, and cost `growth` more. The
 * node must be open or held. Returns the errors of evict_make_room and disk_admit.
 */
int write_make_backed_room(struct store *store, struct node *node, uint64_t end, uint64_t growth,
                           bool may_evict);

/*
 * Makes room for a range, evicting only as much as one file may. Returns the same errors.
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
