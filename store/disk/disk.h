/*
 * What the other modules of the store need for values in files. The store must have a disk.
 * client.h has the rest.
 */
#pragma once

#include "store/disk/client.h"
#include "store/node.h"
#include "store/value/backing.h"

/* directory.c */

struct backings *disk_backings(const struct store *store);

/* For a store that is being freed, once its nodes have been. */
void disk_free(struct disk *disk);

/*
 * While loading: claims a file for a value. Returns 0, -ENOENT if it is missing, or -EEXIST if
 * another value has claimed it.
 */
int disk_claim(struct disk *disk, uint64_t file_id);

/* Whether the directory's filesystem can punch holes. */
bool disk_can_punch(const struct disk *disk);

/* read.c: store_read, for a value with a backing. */
int disk_read_now(struct backing *backing, uint64_t offset, size_t length, store_reader *take,
                  void *context);

/* job.c */

/* Forgets what the last turn was waiting for. */
void disk_begin_turn(struct disk *disk);

/*
 * Whether the node's file may be edited now, and reach to `end`. Returns 0, -EFBIG, -EAGAIN while
 * the disk has to catch up, or the error that keeps it from doing so.
 */
int disk_admit(struct store *store, const struct node *node, uint64_t end);

/* limits.c. These evict as evict_make_room does, but from any budget, and have its errors. */

/* Makes room for so much more under memory=. */
int disk_fit_memory(struct store *store, uint64_t bytes);

/* Makes room on a disk that others have filled, for a node that is to grow by so much. */
int disk_fit_growth(struct store *store, const struct node *node, uint64_t bytes);

/* During a load nothing else evicts for memory=. The end removes the keys whose files are missing.
 */
void disk_begin_load(struct disk *disk);
void disk_end_load(struct store *store);

/* Evicts until the memory is within so much of its limit. Returns false if too little may go. */
bool disk_trim_memory(struct store *store, uint64_t allowance_bytes);
