#include "fs/control/settings.h"

#include "common/text/parse.h"
#include "fs/fs.h"

#define LONGEST_VALUE 255

/* The reply to a write that began a slow change. */
struct answer {
    struct slow_change *change;
    size_t length;
};

static void send_answer(fuse_req_t request, const void *context)
{
    const struct answer *answer = context;
    const int error = answer->change->stage == STAGE_ENDED ? answer->change->error : -ENOTCONN;

    answer->change->stage = STAGE_ABSENT;
    if (error)
        fuse_reply_err(request, -error);
    else
        fuse_reply_write(request, answer->length);
}

/* Returns false, having replied, if the answer cannot wait. */
static bool begin(fuse_req_t request, struct slow_change *change, size_t length)
{
    const struct answer answer = {change, length};

    if (!request_delay(request, (uintptr_t)change, NEVER, send_answer, &answer, sizeof answer)) {
        fuse_reply_err(request, ENOMEM);
        return false;
    }
    change->stage = STAGE_RUNNING;
    return true;
}

static void end(struct fs *fs, struct slow_change *change, int error)
{
    if (change->stage != STAGE_RUNNING)
        return;
    *change = (struct slow_change){STAGE_ENDED, error};
    requests_wake(fs, (uintptr_t)change);
}

void settings_write(fuse_req_t request, const struct mount_option *option, const char *data,
                    size_t length)
{
    struct fs *fs = fs_of(request);
    struct settings *settings = &fs->settings;
    struct options wanted = fs->options;
    char text[LONGEST_VALUE + 1];

    if (text_from_bytes(data, length, text, sizeof text) != 0 ||
        option->parse(&wanted, text) != 0) {
        fuse_reply_err(request, EINVAL);
        return;
    }

    /* Only an asynchronous write can find a change under way: the kernel serializes others. */
    const bool changes_size = wanted.store.size_bytes != fs->options.store.size_bytes;
    const bool changes_policy = wanted.store.policy != fs->options.store.policy;
    if ((changes_size && settings->size.stage != STAGE_ABSENT) ||
        (changes_policy && settings->policy.stage != STAGE_ABSENT)) {
        fuse_reply_err(request, EBUSY);
        return;
    }
    if (wanted.store.size_bytes < fs->options.store.size_bytes) {
        if (begin(request, &settings->size, length))
            settings->wanted_size_bytes = wanted.store.size_bytes;
        return;
    }
    if (changes_policy && !begin(request, &settings->policy, length))
        return;
    fs->options = wanted;
    store_configure(fs->store, &wanted.store);
    reaper_retime(fs);
    fills_wake_all(fs);
    if (!changes_policy)
        fuse_reply_write(request, length);
}

bool settings_are_changing(const struct fs *fs)
{
    return fs->settings.policy.stage == STAGE_RUNNING || fs->settings.size.stage == STAGE_RUNNING;
}

bool settings_step(struct fs *fs)
{
    struct settings *settings = &fs->settings;

    if (store_adopt_next(fs->store))
        return true;
    end(fs, &settings->policy, 0);
    if (settings->size.stage != STAGE_RUNNING)
        return false;

    const int result = store_shrink(fs->store, settings->wanted_size_bytes);
    if (result > 0)
        return true;
    if (result == 0)
        fs->options.store.size_bytes = settings->wanted_size_bytes;
    store_configure(fs->store, &fs->options.store);
    notify_flush(fs); /* What was evicted must be gone before the answer. */
    end(fs, &settings->size, result);
    return false;
}
