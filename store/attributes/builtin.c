#include "store/attributes/builtin.h"

#include <errno.h>
#include <strings.h>
#include <sys/xattr.h>

#include "common/text/parse.h"

#define LONGEST_VALUE 255

#define BUILTINS(X)                                                                                \
    X(file_ttl)                                                                                    \
    X(file_date)                                                                                   \
    X(file_idle)                                                                                   \
    X(file_pin)                                                                                    \
    X(file_cost)                                                                                   \
    X(directory_cost)                                                                              \
    X(directory_ttl)                                                                               \
    X(directory_date)                                                                              \
    X(directory_idle)                                                                              \
    X(directory_pin)                                                                               \
    X(directory_size)                                                                              \
    X(directory_policy)                                                                            \
    X(directory_unit)

#define X(name) extern const struct builtin name;
BUILTINS(X)
#undef X

#define X(name) &(name),
const struct builtin *const builtins[] = {BUILTINS(X) NULL};
#undef X

int builtin_check(unsigned conditions, bool is_set, int64_t old_ns, int64_t new_ns)
{
    if (conditions & IF_SET && !is_set)
        return -ENODATA;
    if ((conditions & IF_UNSET && is_set) || (conditions & IF_LATER && new_ns <= old_ns) ||
        (conditions & IF_SOONER && new_ns >= old_ns))
        return -EEXIST;
    return 0;
}

const struct builtin *builtin_find(const struct node *node, const char *name)
{
    for (const struct builtin *const *each = builtins; *each; each++) {
        if ((*each)->type == (node->mode & S_IFMT) && strcasecmp((*each)->name, name) == 0)
            return *each;
    }
    return NULL;
}

int builtin_apply(const struct builtin *builtin, struct store *store, struct node *node,
                  const char *value, size_t length, int flags)
{
    char buffer[LONGEST_VALUE + 1];

    if (text_from_bytes(value, length, buffer, sizeof buffer) != 0)
        return -EINVAL;
    const unsigned conditions = take_condition(buffer) | (flags & XATTR_CREATE ? IF_UNSET : 0) |
                                (flags & XATTR_REPLACE ? IF_SET : 0);
    return builtin->set(store, node, buffer, conditions);
}
