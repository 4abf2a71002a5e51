/*
 * How the store reports its changes to whoever keeps a copy of it. See export_listen in transfer.h.
 */
#pragma once

#include <stdint.h>

struct node;
struct value;

/* What a listener may keep for each node. Every node of a store that persists pays for this. */
#define LISTENER_BYTES_PER_NODE 8

enum change {
    CHANGE_USE,     /* Only its rank and atime have changed. */
    CHANGE_RENEWAL, /* It was used, and that restarted its idle time. */
    CHANGE_METADATA,
    CHANGE_VALUE,
    CHANGE_ATTRIBUTES,
    CHANGE_NAMES, /* It gained or lost a name, or is about to be freed. */
    CHANGE_BIRTH,
    CHANGE_REFILL, /* An open is about to truncate it. The old value can still be read. */
    CHANGE_SYNCED, /* Its value counts as whole, even if its fill has not ended. */
};

/* These are called in the middle of the store's work, so they may export but must not import. */
struct change_listener {
    void *context;
    /* A node may be made in any slot up to this one. Returning -ENOMEM prevents that. */
    int (*reserve)(void *context, uint32_t last_slot);
    void (*changed)(void *context, const struct node *node, enum change change);
    /* This range of a value in memory is about to be written or allocated. */
    void (*writing)(void *context, const struct value *value, uint64_t offset, uint64_t length);
    /* The store is being freed, and will report nothing more. */
    void (*free)(void *context);
};
