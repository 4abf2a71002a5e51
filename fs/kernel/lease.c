#include "fs/kernel/lease.h"

#include "fs/control/control.h"
#include "fs/control/users.h"
#include "fs/fs.h"

#define LONGEST_LEASE (250 * MILLISECOND)

/*
 * The kernel starts a lease only when the caller next runs, and rounds it up to its tick. We expect
 * that to add at most EXPECTED_DELAY, and to be safe end a lease DEADLINE_MARGIN before its key
 * dies.
 */
#define DEADLINE_MARGIN (100 * MILLISECOND)
#define EXPECTED_DELAY  (50 * MILLISECOND)

/* How long leasing stops after a request has had to wait for leases to run out. */
#define PAUSE_LENGTH SECOND

static double in_seconds(int64_t duration_ns)
{
    return (double)duration_ns / (double)SECOND;
}

static bool may_lease_name(const struct fs *fs, const struct node *node)
{
    if (node_fixture(node))
        return !users_is_personal(node) || !fs->options.allow_other;

    if (fs->now.boot_ns < fs->lease.pauses[S_ISDIR(node_mode(node))].end_ns)
        return false;

    /* A TTL is mostly set just after a file is made, and with no lease out it need not wait. */
    return S_ISDIR(node_mode(node)) ||
           (!store_is_newborn(fs->store, node) && !node_holds(node) && !node_is(node, NODE_STAGED));
}

static double lease_for_attributes(const struct fs *fs, const struct node *node)
{
    if (node_is(node, NODE_DIED) || control_has_text(node))
        return 0;
    const int64_t left_ns = store_deadline(fs->store, node) - fs->now.boot_ns;
    return in_seconds(MIN(MAX(left_ns - DEADLINE_MARGIN, 0), LONGEST_LEASE));
}

double lease_for_miss(void)
{
    return in_seconds(LONGEST_LEASE);
}

int64_t lease_longest_life(void)
{
    return LONGEST_LEASE + EXPECTED_DELAY;
}

struct fuse_entry_param lease_entry(const struct fs *fs, const struct node *node)
{
    struct fuse_entry_param entry = {
        .ino = node_id(node),
        .attr_timeout = lease_for_attributes(fs, node),
    };

    store_stat(node, &entry.attr);
    if (control_has_text(node))
        control_stat(fs, node, &entry.attr);
    if (may_lease_name(fs, node))
        entry.entry_timeout = node_fixture(node) ? in_seconds(LONGEST_LEASE) : entry.attr_timeout;
    return entry;
}

/*
 * Stops leasing the names of files, or of directories, for a while. Returns when the pause began,
 * after which no such lease was given. Short deadlines come in runs, as when setfattr is given many
 * files, and each would wait for the lease that its own lookup took. With the pause, only the first
 * has to wait.
 */
static int64_t pause_leasing(struct fs *fs, bool of_directories)
{
    struct lease_pause *pause = &fs->lease.pauses[of_directories];

    if (fs->now.boot_ns >= pause->end_ns)
        pause->start_ns = fs->now.boot_ns;
    pause->end_ns = fs->now.boot_ns + PAUSE_LENGTH;
    return pause->start_ns;
}

void lease_advance_deadline(struct fs *fs, const struct node *node, int64_t previous_ns,
                            int64_t deadline_ns)
{
    /* No lease is recorded: assume the longest that could just have been given. */
    const int64_t latest_end_ns =
        MIN(fs->now.boot_ns + LONGEST_LEASE, previous_ns - DEADLINE_MARGIN) + EXPECTED_DELAY;
    if (deadline_ns >= latest_end_ns)
        return;
    notify_invalidate_attributes(fs, node);
    if (!node_is(node, NODE_LEASED))
        return;

    /* A directory's files die with it, so the leases on their names must end too. */
    const int64_t files_ns = pause_leasing(fs, false);
    const int64_t last_given_ns =
        S_ISDIR(node_mode(node)) ? MAX(files_ns, pause_leasing(fs, true)) : files_ns;
    const int64_t end_ns = MIN(latest_end_ns, last_given_ns + LONGEST_LEASE + EXPECTED_DELAY);
    struct request_state *request = request_state(fs);
    if (request && deadline_ns < end_ns)
        request->reply_after_ns = MAX(request->reply_after_ns, end_ns);
}
