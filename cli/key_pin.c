#include "cli/key_pin.h"

#include <sys/xattr.h>

/*
 * What a key inherits shows only once it is in its directory, so this comes after the rename. It
 * cannot be evicted in between, because it is open.
 */
void key_pin_if_expiring(const struct key *key, int file)
{
    if (fgetxattr(file, ATTRIBUTE_TTL, NULL, 0) >= 0 &&
        set_attribute(file, ATTRIBUTE_PIN, "1", XATTR_CREATE))
        return;
    /* These mean that it has no deadline, has a pin, or has expired already. */
    if (errno != ENODATA && errno != EEXIST && errno != ENOENT)
        report("%s may be evicted, as it cannot be pinned: %m", key->path);
}
