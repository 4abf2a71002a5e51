#include "fs/control/users.h"

#include <unistd.h>

#include "fs/control/control.h"
#include "fs/fs.h"
#include "fs/ops/access.h"

#define MOST_CONTROL_FILES 128

bool users_is_personal(const struct node *node)
{
    return node_fixture(node) == FIXTURE_STAGING ||
           (node_fixture(node) == CONTROL_LOCK && !(node_mode(node) & S_IWOTH));
}

/* Whether the name is the prefix and then a user's number, as printf would spell it. */
static bool names_user(const char *name, const char *prefix, uid_t *user)
{
    char spelled[NAME_MAX];

    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    *user = (uid_t)strtoul(name + strlen(prefix), NULL, 10);
    snprintf(spelled, sizeof spelled, "%s%u", prefix, *user);
    return strcmp(name, spelled) == 0;
}

bool users_reserve(fuse_req_t request, const char *name)
{
    uid_t user;

    return names_user(name, RUN_HOME, &user) && user != fuse_req_ctx(request)->uid &&
           !access_is_owner(request);
}

/* Root can look up any user's lock, so those that nobody has open go once there are many. */
static void drop_unused_locks(struct store *store, const struct node *top)
{
    uint64_t position = LISTING_START;
    const struct dentry *dentry;

    if (node_size(top) < MOST_CONTROL_FILES)
        return;
    while (store_list(store, top, &position, &dentry) == 0 && dentry) {
        struct node *node = dentry_node(dentry);

        if (node_fixture(node) == CONTROL_LOCK && users_is_personal(node) && !node_opens(node) &&
            !node_holds(node))
            store_discard(store, node);
    }
}

static int find_or_add(struct store *store, struct node *parent, struct control_file file,
                       uid_t owner, gid_t group, struct node **node)
{
    if (store_lookup(store, parent, file.name, node, &(bool){false}) == 0)
        return 0;
    if (file.tag == CONTROL_LOCK)
        drop_unused_locks(store, parent);
    return control_add(store, parent, file, owner, group, node);
}

int users_lookup(fuse_req_t request, struct node *parent, const char *name, struct node **node)
{
    struct store *store = fs_of(request)->store;
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    const bool is_top = node_fixture(parent) == CONTROL_DIRECTORY;
    char private_name[32];
    uid_t user;

    if (is_top && strcmp(name, CONTROL_OWN_LOCK) == 0) {
        snprintf(private_name, sizeof private_name, CONTROL_USER_LOCK "%u", caller->uid);
        name = private_name;
    }
    if (is_top && names_user(name, CONTROL_USER_LOCK, &user)) {
        const struct control_file lock = {name, S_IFREG | 0600, CONTROL_LOCK};
        const bool may_add = caller->uid == user || caller->uid == 0;

        if (may_add)
            return find_or_add(store, parent, lock, user, caller->gid, node);
        /* Not ENOENT, which the kernel would remember for the lock's owner too. */
        return store_lookup(store, parent, name, node, &(bool){false}) == 0 ? 0 : -EACCES;
    }
    if (!is_top || strcmp(name, CONTROL_STAGING_NAME) != 0 || caller->uid == getuid())
        return store_lookup(store, parent, name, node, &(bool){false});

    /* Writing there evicts, which a user who can write nowhere else must not be able to do. */
    if (caller->uid != 0 && !store_is_shared(store))
        return -EACCES;

    /* Another user's staging directory is in the root. The slash hides its name from paths. */
    const struct control_file staging = {private_name, S_IFDIR | 0700, FIXTURE_STAGING};

    snprintf(private_name, sizeof private_name, CONTROL_STAGING_NAME "/%u", caller->uid);
    return find_or_add(store, store_find(store, STORE_ROOT_ID), staging, caller->uid, caller->gid,
                       node);
}

const struct node *users_destination(fuse_req_t request, const char *name)
{
    const char *mark = strrchr(name, STAGED_FOR);
    const uint64_t id = mark ? strtoull(mark + 1, NULL, 10) : 0;
    struct store *store = fs_of(request)->store;
    const struct node *node = store_was_directory(id) ? store_find(store, id) : NULL;

    if (!node || !S_ISDIR(node_mode(node)) || !node_parent(node) || node_fixture(node))
        return NULL;
    return access_permits(request, node, W_OK | X_OK, X_OK) ? node : NULL;
}
