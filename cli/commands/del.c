/* ttlfs del: removes a key, perhaps only if it still holds what the caller put there. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/keys/key.h"
#include "cli/keys/lock.h"
#include "common/report.h"

enum {
    IF_VALUE
};

static const struct flag flags[] = {
    [IF_VALUE] = {"if-value", 0, "OLD", "Only if the value is OLD"},
    {NULL, 0, NULL, NULL},
};

static int run(const struct invocation *invocation)
{
    const char *old = flag_value(invocation, IF_VALUE);
    struct key_lock lock;
    struct key key;

    if (key_open(&key, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    const int error = key_lock(&lock, &key, LOCK_TO_CHANGE);
    if (error)
        return key_lock_explain(&key, error);

    const int matches = old ? key_has_value(&key, old) : 1;
    if (matches <= 0)
        return matches < 0 ? STATUS_FAILED : STATUS_UNMET;

    if (unlinkat(key.location.directory, key.name, 0) == 0)
        return EXIT_SUCCESS;
    return errno == ENOENT ? STATUS_UNMET : FAIL("%s: %m", key.path);
}

const struct command del_command = {
    .name = "del",
    .synopsis = "[--if-value OLD] PATH",
    .summary = "Remove a key, or exit 1 if it is absent",
    .flags = flags,
    .single_flags = 1U << IF_VALUE,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
