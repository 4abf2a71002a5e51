/* The builtin attributes: those that mean something to the store, such as user.ttl. */
#pragma once

#include "common/text/parse.h"
#include "store/node.h"

/* Writes the attribute's value as text. Returns false if it is unset. */
typedef bool builtin_getter(const struct store *store, const struct node *node,
                            char text[static TIME_TEXT_SIZE]);

/*
 * One attribute on one type of node. `set` and `remove` are given a held node, and return zero or
 * the system call's negative errno.
 */
struct builtin {
    const char *name;
    mode_t type;
    builtin_getter *get;
    builtin_getter *get_listed; /* says whether listxattr names it; null for never */
    int (*set)(struct store *store, struct node *node, const char *text, unsigned conditions);
    int (*remove)(struct store *store, struct node *node);
};

/* Ends with null. */
extern const struct builtin *const builtins[];

/*
 * Checks that conditions such as IF_LATER let a new value replace the old, with NEVER as the latest
 * of all. Returns 0, -ENODATA or -EEXIST.
 */
int builtin_check(unsigned conditions, bool is_set, int64_t old_ns, int64_t new_ns);

/* Returns null for a plain attribute. */
const struct builtin *builtin_find(const struct node *node, const char *name);

/*
 * Sets it from setxattr's arguments. Returns -EINVAL for text that is too long, or what `set` does.
 */
int builtin_apply(const struct builtin *builtin, struct store *store, struct node *node,
                  const char *value, size_t length, int flags);
