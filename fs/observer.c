#include "fs/observer.h"

#include "fs/fs.h"

static void on_event(void *context, enum cause cause, const struct dentry *dentry)
{
    const struct fs *fs = context;

    if (!fs->share || !share_is_installing(fs))
        events_publish(fs, cause, dentry);
}

static void on_deadline_advanced(void *fs, const struct node *node, int64_t previous_ns,
                                 int64_t deadline_ns)
{
    lease_advance_deadline(fs, node, previous_ns, deadline_ns);
}

static void on_died(void *fs, const struct node *node)
{
    notify_died(fs, node);
}

static void on_freed(void *fs, const struct node *node)
{
    notify_freed(fs, node);
}

struct store_observer observer_for(struct fs *fs)
{
    return (struct store_observer){fs, on_event, on_deadline_advanced, on_died, on_freed};
}
