/* What stat shows, and what chmod, chown, truncate and utimes change. */
#include <errno.h>

#include "common/util.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/file/file.h"
#include "store/state.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

#define BLOCK_BYTES 512 /* the unit of st_blocks */

/*
 * A time this recent counts as the present, since a program may read the clock in whole seconds and
 * pass the result on later.
 */
#define PRESENT_SLACK MINUTE

void store_stat(const struct node *node, struct stat *status)
{
    *status = (struct stat){
        .st_ino = node->id,
        .st_mode = node->mode,
        .st_nlink = node_links(node),
        .st_uid = node->uid,
        .st_gid = node->gid,
        .st_atim = time_to_timespec(node->atime_ns),
        .st_mtim = time_to_timespec(node->mtime_ns),
        .st_ctim = time_to_timespec(node->ctime_ns),
    };
    if (node_has_value(node)) {
        status->st_size = (off_t)value_size(&node->value);
        status->st_blocks = (blkcnt_t)howmany(value_data_cost(&node->value), BLOCK_BYTES);
    } else if (S_ISDIR(node->mode)) {
        status->st_nlink = node_links(node) ? 2 + node->directory->subdirectories : 0;
    } else {
        status->st_rdev = node->device;
    }
}

static bool is_present(const struct store *store, const int64_t *time_ns)
{
    return time_ns && *time_ns >= store->now.wall_ns - PRESENT_SLACK;
}

/*
 * Counts setting a file's times to the present as a use, because tools such as ccache and Go mark
 * their cached files that way. If the file is open for a fill or a touch, that open was counted
 * already.
 */
static void note_touch(struct store *store, struct node *node, const struct metadata_change *change)
{
    const bool is_modified = is_present(store, change->mtime_ns);
    const bool is_counted = node_is_filling(node) || (node->opens && node->began_write_only);

    if (!node_has_value(node) || store_is_dead(store, node))
        return;
    if (is_modified)
        policy_notify(store, node, KEY_MODIFIED);
    if (!is_counted && (is_modified || is_present(store, change->atime_ns))) {
        policy_notify(store, node, KEY_OPENED);
        lifetime_restart_idle(store, node);
    }
}

int store_change(struct store *store, struct node *node, const struct metadata_change *change)
{
    if (node->fixture)
        return -EPERM;
    if (change->size && (!S_ISREG(node->mode) || *change->size < 0))
        return S_ISDIR(node->mode) ? -EISDIR : -EINVAL;

    store_hold(store, node);
    const int error = change->size ? file_truncate(store, node, (uint64_t)*change->size) : 0;
    if (error) {
        store_unhold(store, node);
        return error;
    }
    if (change->size && !node->opens)
        file_announce(store, node);
    if (change->mode)
        node->mode = (uint16_t)((node->mode & S_IFMT) | (*change->mode & ALLPERMS));
    if (change->uid)
        node->uid = *change->uid;
    if (change->gid)
        node->gid = *change->gid;
    if (change->atime_ns)
        node->atime_ns = *change->atime_ns;
    if (change->mtime_ns)
        node->mtime_ns = *change->mtime_ns;
    if (change->mode || change->uid || change->gid)
        unit_note_change(store, node);
    note_touch(store, node, change);
    node_stamp(store, node);
    store_unhold(store, node);
    return 0;
}
