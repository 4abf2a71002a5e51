/* uthash, set up once: it reports a failed allocation rather than exiting. */
#pragma once

/* A failed HASH_ADD leaves the item's `hh.tbl` null. */
#define HASH_NONFATAL_OOM 1

#include <uthash.h>
#include <utlist.h>
