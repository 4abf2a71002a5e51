/*
 * A key's effort is the time that it took to make, which users know as its user.cost. In the store,
 * "cost" means bytes.
 *
 * A node has no room for it, so efforts lie in an array by slot. Most keys are made in under a
 * millisecond, which is the least that counts, and their part of the array is never touched.
 */
#pragma once

#include "store/node.h"

#define LEAST_EFFORT MILLISECOND
#define MOST_EFFORT  (24 * DAY)

struct efforts {
    struct effort *items;
    uint32_t capacity;
};

void efforts_free(struct efforts *efforts);

int64_t effort_of(const struct store *store, const struct node *node);

/* Whether it was set on the node, and so is not replaced by the length of a fill. */
bool effort_is_own(const struct store *store, const struct node *node);

/*
 * Records it in whole milliseconds, and within the two bounds. It tells neither the policy nor the
 * listener. Returns 0, or -ENOMEM unless it is the least and not the node's own.
 */
int effort_set(struct store *store, const struct node *node, int64_t effort_ns, bool as_own);

/* For a node that is open or held: records how long it took to make, unless it has its own. */
void effort_note(struct store *store, struct node *node, int64_t duration_ns);
