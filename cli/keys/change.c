#include "cli/keys/change.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "cli/fail.h"
#include "cli/mount/location.h"
#include "common/clock.h"
#include "common/report.h"

/*
 * A directory that has just expired can stay in the kernel's cache for some 300 ms, during which
 * its path still leads to it and nothing can be made in it. The tries last well beyond that.
 */
#define MOST_TRIES 1000
#define RETRY_NAP  (2 * MILLISECOND)

static int try_change(struct key *key, const struct change *change)
{
    struct key_lock lock;

    if (!change->makes_directory && !key_has_directory(key))
        return STATUS_UNMET;
    int error = key_make_directory(key);
    if (error_means_gone(error))
        return CHANGE_AGAIN;
    if (error)
        return FAIL("cannot make the directory of %s: %s", key->path, strerror(-error));

    error = key_lock(&lock, key, change->purpose);
    if (error_means_gone(error))
        return CHANGE_AGAIN;
    if (error)
        return FAIL("cannot lock %s: %s", key->path, strerror(-error));

    const int status = change->action(key, change->context);
    key_unlock(&lock);
    return status;
}

int key_change(struct key *key, const struct change *change)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        const int status = try_change(key, change);
        if (status != CHANGE_AGAIN)
            return status;
        if (tries > 0)
            (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NAP}, NULL);
        if (key_reopen(key) != 0)
            return STATUS_FAILED;
    }
    return FAIL("%s: %s", key->path, strerror(ENOENT));
}
