/*
 * Counting the room that keyless directories take: those with no settings, and with nothing below
 * them but more of their kind. Only the empty ones can be evicted, but all must be counted, or a
 * long chain of parents could hide behind each empty one and fill the store.
 */
#pragma once

struct dentry;
struct node;
struct store;

/* After any change to a directory: counts it in or out, and then those above it. */
void keyless_update(struct store *store, const struct node *directory);

/* Counts a directory out before it loses this name. It is counted in again at its next update. */
void keyless_withdraw(struct store *store, const struct dentry *entry);
