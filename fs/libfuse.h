/* libfuse's low-level interface, at the version that the daemon is written to. */
#pragma once

#define FUSE_USE_VERSION 35

#include <fuse_lowlevel.h>
#include <stdbool.h>
