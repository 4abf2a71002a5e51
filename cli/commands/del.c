/* ttlfs del: removes keys, perhaps only those that still have the value that the caller gives. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/keys/change.h"
#include "cli/keys/key.h"
#include "cli/keys/lock.h"
#include "cli/keys/server.h"
#include "cli/mount/location.h"
#include "common/report.h"
#include "common/util.h"

enum {
    IF_VALUE
};

static const struct flag flags[] = {
    [IF_VALUE] = {"if-value", 0, "OLD", "Only if the value is OLD"},
    {NULL, 0, NULL, NULL},
};

static int remove_on_server(const struct key *key, const char *old)
{
    const int error = server_remove_if(key, old);

    if (error == -ECANCELED || error_means_gone(error))
        return STATUS_UNMET;
    return error ? FAIL("%s: %s", key->path, server_explain(error)) : EXIT_SUCCESS;
}

/* Removes the locked key. `context` points to the value that it must have, or to null. */
static int remove_locked(struct key *key, void *context)
{
    const char *const *old = context;

    if (*old && key->location.is_shared)
        return remove_on_server(key, *old);
    const int matches = *old ? key_has_value(key, *old) : 1;

    if (matches <= 0)
        return matches < 0 ? STATUS_FAILED : STATUS_UNMET;
    if (unlinkat(key->location.directory, key->name, 0) == 0)
        return EXIT_SUCCESS;
    return error_means_gone(-errno) ? STATUS_UNMET : FAIL("%s: %m", key->path);
}

static int remove_key(const char *path, const char *old)
{
    const struct change change = {
        .purpose = LOCK_TO_CHANGE, .action = remove_locked, .context = &old};
    struct key key;

    if (key_open(&key, path) != 0)
        return STATUS_FAILED;
    const int status = key_change(&key, &change);
    key_close(&key);
    return status;
}

static int run(const struct invocation *invocation)
{
    const char *old = flag_value(invocation, IF_VALUE);
    int worst = EXIT_SUCCESS;

    /* A failure has a higher status than an absent key, and so is the one that is returned. */
    for (char *const *path = invocation->operands; *path; path++) {
        const int status = remove_key(*path, old);
        worst = MAX(worst, status);
    }
    return worst;
}

const struct command del_command = {
    .name = "del",
    .synopsis = "[--if-value OLD] PATH...",
    .summary = "Remove keys, and exit 1 if any is absent",
    .flags = flags,
    .single_flags = 1U << IF_VALUE,
    .least_operands = 1,
    .most_operands = INT_MAX,
    .run = run,
};
