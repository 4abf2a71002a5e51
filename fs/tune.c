/*
 * Changing a setting on a live mount. A smaller size or a new policy touches every key, so the
 * reaper does it in slices, and the write is answered when that is done.
 */
#include "fs/fs.h"

#define LONGEST_VALUE 255

static void answer(struct tuning *tuning, int error)
{
    if (!tuning->request)
        return;
    if (error)
        fuse_reply_err(tuning->request, -error);
    else
        fuse_reply_write(tuning->request, tuning->length);
    tuning->request = NULL;
}

void tune(fuse_req_t request, const struct mount_option *option, const char *data, size_t length)
{
    struct fs *fs = fs_of(request);
    struct tuning tuning = {request, length};
    struct options wanted = fs->options;
    char text[LONGEST_VALUE + 1];

    if (text_from_bytes(data, length, text, sizeof text) != 0 ||
        option->parse(&wanted, text) != 0) {
        answer(&tuning, -EINVAL);
        return;
    }

    /* The kernel lets one write at a time into a file, except asynchronous ones. */
    const bool changes_size = wanted.store.size_bytes != fs->options.store.size_bytes;
    const bool changes_policy = wanted.store.policy != fs->options.store.policy;
    if ((changes_size && fs->shrinking.request) || (changes_policy && fs->adopting.request)) {
        answer(&tuning, -EBUSY);
        return;
    }
    if (wanted.store.size_bytes < fs->options.store.size_bytes) {
        fs->shrinking = tuning;
        fs->wanted_size_bytes = wanted.store.size_bytes;
        return;
    }
    fs->options = wanted;
    store_configure(fs->store, &wanted.store);
    reaper_retime(fs);
    if (changes_policy)
        fs->adopting = tuning;
    else
        answer(&tuning, 0);
}

bool tune_is_pending(const struct fs *fs)
{
    return fs->adopting.request || fs->shrinking.request;
}

bool tune_step(struct fs *fs)
{
    if (store_adopt_next(fs->store))
        return true;
    answer(&fs->adopting, 0);
    if (!fs->shrinking.request)
        return false;

    const int result = store_shrink(fs->store, fs->wanted_size_bytes);
    if (result > 0)
        return true;
    if (result == 0)
        fs->options.store.size_bytes = fs->wanted_size_bytes;
    store_configure(fs->store, &fs->options.store);
    lease_send_notices(fs, &fs->notices);
    answer(&fs->shrinking, result);
    return false;
}

void tune_abandon(struct fs *fs)
{
    answer(&fs->adopting, -ENOTCONN);
    answer(&fs->shrinking, -ENOTCONN);
}
