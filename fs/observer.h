/* Passing what the store says of its nodes on to the modules that must act on it. */
#pragma once

#include "fs/libfuse.h"

struct store_observer observer_for(struct fs *fs);
