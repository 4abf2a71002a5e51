/* user.pin: a file is never evicted, or those written below a directory are not. */
#include <errno.h>
#include <stdio.h>

#include "common/text/parse.h"
#include "common/util.h"
#include "store/attributes/builtin.h"

static enum pin pin_of(const struct node *node)
{
    if (S_ISDIR(node->mode))
        return node->directory->defaults.pin;
    if (node->pinned)
        return PIN_ON;
    return node->owns_pin ? PIN_OFF : PIN_UNSET;
}

static int change_pin(struct node *node, enum pin pin, unsigned conditions)
{
    const enum pin old = pin_of(node);
    const int error = builtin_check(conditions, old != PIN_UNSET, old, pin);
    if (error)
        return error;

    if (S_ISDIR(node->mode)) {
        node->directory->defaults.pin = pin;
    } else {
        node->pinned = pin == PIN_ON;
        node->owns_pin = pin != PIN_UNSET;
    }
    return 0;
}

static bool get_pin(const struct store *store, const struct node *node,
                    char text[static TIME_TEXT_SIZE])
{
    (void)store;
    snprintf(text, TIME_TEXT_SIZE, "%d", pin_of(node) == PIN_ON);
    return pin_of(node) != PIN_UNSET;
}

static int set_pin(struct store *store, struct node *node, const char *text, unsigned conditions)
{
    static const char *const spellings[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};

    (void)store;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (text_is(text, spellings[i]))
            return change_pin(node, i % 2 ? PIN_ON : PIN_OFF, conditions);
    }
    return -EINVAL;
}

static int remove_pin(struct store *store, struct node *node)
{
    (void)store;
    return change_pin(node, PIN_UNSET, IF_SET);
}

const struct builtin file_pin = {
    .name = ATTRIBUTE_PIN,
    .type = S_IFREG,
    .get = get_pin,
    .get_listed = get_pin,
    .set = set_pin,
    .remove = remove_pin,
};

const struct builtin directory_pin = {
    .name = ATTRIBUTE_PIN,
    .type = S_IFDIR,
    .get = get_pin,
    .get_listed = get_pin,
    .set = set_pin,
    .remove = remove_pin,
};
