/* The attributes that mean something to the store, such as user.ttl. */
#pragma once

#include "store/internal.h"
#include "store/parse.h"

/* When a deadline or a TTL may be set, as in Redis's EXPIRE. Several can hold at once. */
enum condition {
    IF_UNSET = 1 << 0,
    IF_SET = 1 << 1,
    IF_LATER = 1 << 2,
    IF_SOONER = 1 << 3,
};

/* One attribute on one type of node. `set` and `remove` are given a held node. */
struct setting {
    const char *name;
    mode_t type;
    bool listed;
    /* Returns false if it is unset. */
    bool (*get)(const struct store *store, const struct node *node,
                char text[static TIME_TEXT_SIZE]);
    int (*set)(struct store *store, struct node *node, const char *text, unsigned conditions);
    int (*remove)(struct store *store, struct node *node);
};

/* Ends with a null name. */
extern const struct setting settings[];

/* Returns null for a plain attribute. */
const struct setting *setting_find(const struct node *node, const char *name);

/* Whether any type of node has this setting. */
bool setting_is_named(const char *name);

/* Sets it from setxattr's arguments. */
int setting_apply(const struct setting *setting, struct store *store, struct node *node,
                  const char *value, size_t length, int flags);
