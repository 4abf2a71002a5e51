/* The attributes that mean something to the store, such as user.ttl. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "common/text/parse.h"
#include "store/internal.h"

/* Returns false if the setting is unset. */
typedef bool setting_getter(const struct store *store, const struct node *node,
                            char text[static TIME_TEXT_SIZE]);

/* One attribute on one type of node. `set` and `remove` are given a held node. */
struct setting {
    const char *name;
    mode_t type;
    setting_getter *get;
    setting_getter *get_listed; /* says whether listxattr names it; null for never */
    int (*set)(struct store *store, struct node *node, const char *text, unsigned conditions);
    int (*remove)(struct store *store, struct node *node);
};

/* Ends with null. */
extern const struct setting *const settings[];

/* Whether the conditions let a value replace the old. No deadline counts as the latest of all. */
int setting_check(unsigned conditions, bool is_set, int64_t old_ns, int64_t new_ns);

/* Returns null for a plain attribute. */
const struct setting *setting_find(const struct node *node, const char *name);

/* Sets it from setxattr's arguments. */
int setting_apply(const struct setting *setting, struct store *store, struct node *node,
                  const char *value, size_t length, int flags);
