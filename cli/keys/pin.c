#include "cli/keys/pin.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "cli/process/io.h"
#include "common/protocol.h"
#include "common/report.h"

void key_pin_if_expiring(const struct key *key, int file)
{
    /* Evicting a copy loses nothing, and a pin would only use up the room for other copies. */
    if (key->location.is_shared)
        return;

    const int error = fgetxattr(file, ATTRIBUTE_TTL, NULL, 0) < 0
                          ? -errno
                          : set_attribute(file, ATTRIBUTE_PIN, "1", XATTR_CREATE);

    /* Those three errors mean that it has no deadline, has a pin, or has expired already. */
    if (error && error != -ENODATA && error != -EEXIST && error != -ENOENT)
        report("%s may be evicted, as it cannot be pinned: %s", key->path, strerror(-error));
}
