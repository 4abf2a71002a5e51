/*
 * Clearing set-ID bits when a file changes, which the kernel leaves to us. Older versions of
 * libfuse do not pass on the flags that ask for it, and may erase them, so they are read from the
 * kernel's message before libfuse sees that.
 */
#pragma once

#include "fs/libfuse.h"

/* What a request does to its file's set-ID bits. */
enum privilege_rule {
    PRIVILEGES_STAY,
    PRIVILEGES_DROP,
    PRIVILEGES_OWNER_DROPS, /* They drop only if the caller is the owner or root. */
};

/* `message` is the kernel's, from its header on. */
enum privilege_rule privileges_rule(const void *message);

/* Clears the node's set-ID bits if the current request calls for that. */
void privileges_drop(fuse_req_t request, struct node *node);
