/* What the files of groups/ offer only each other. */
#pragma once

#include "store/groups/groups.h"
#include "store/state.h"

/* The node's record, in a store that has groups. */
static inline struct membership *membership_of(const struct store *store, const struct node *node)
{
    return &store->groups.memberships[ids_slot(node->id)];
}

/* unit.c. The node must be held, or else have no name. */

/* Make a directory with a group into a unit, and back into an ordinary directory. */
void unit_begin(struct store *store, struct node *directory);
void unit_end(struct store *store, struct node *directory);

/* Takes a unit off the list of those that are being built, if it is on it. */
void unit_stop_building(struct store *store, struct node *unit);

/* The node must be in no heap. Leaving may free a unit that has lost its name. */
void unit_join(struct store *store, struct node *node, struct node *unit);
void unit_leave(struct store *store, struct node *node);

/* Tells a unit of the past of a member that was there before the unit was. */
void unit_note_old_member(struct store *store, struct node *node);
