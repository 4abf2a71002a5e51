/*
 * A node's TTL or date as one value, for the files of expiry/. A fill pauses the TTL, so that a
 * slow command's result is never born dead.
 */
#pragma once

#include "common/util.h"
#include "store/node.h"

struct lifetime {
    int64_t deadline_ns;
    int64_t ttl_ns;
    enum lifetime_source source;
    bool paused;
};

static inline struct lifetime lifetime_of(const struct node *node)
{
    return (struct lifetime){node->deadline_ns, node->ttl_ns, node->source, node->paused};
}

/*
 * When an unopened fill ends by itself. A file that will be opened at once has no extras, and no
 * such time.
 */
static inline int64_t lapse_time(const struct node *node)
{
    return node->has_extras ? node->extras->closed_ns : NEVER;
}

/* The deadline, if a TTL that is paused were to start at `resume_ns`. */
static inline int64_t deadline_if_resumed(struct lifetime lifetime, int64_t resume_ns)
{
    if (!lifetime.paused)
        return lifetime.deadline_ns;
    return MAX(lifetime.deadline_ns, time_after(resume_ns, lifetime.ttl_ns));
}

static inline struct lifetime paused_ttl(int64_t ttl_ns, enum lifetime_source source)
{
    return (struct lifetime){.ttl_ns = ttl_ns, .source = source, .paused = true};
}

/* Gives the node this lifetime. A paused one starts now, unless the node is being filled. */
void lifetime_assign(const struct store *store, struct node *node, struct lifetime lifetime);
