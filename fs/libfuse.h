/* libfuse's low-level interface, at the version that the daemon is written to. */
#pragma once

#define FUSE_USE_VERSION 35

#include <errno.h>
#include <fuse_lowlevel.h>
#include <stdbool.h>

#include "store/store.h"

/* The most that one request reads or writes. */
#define LARGEST_TRANSFER STORE_LARGEST_READ

/* The daemon's state, which fs.h defines and nearly every function of the daemon is given. */
struct fs;
