/* stat and attributes on a share= mount. Deadlines and directories' TTLs are the server's. */
#include <sys/xattr.h>

#include "common/text/parse.h"
#include "fs/reply.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

#define LONGEST_TEXT 255

static bool is_live_copy(const struct fs *fs, const struct node *node)
{
    return copy_is_shared(node) && !store_is_dead(fs->store, node);
}

/*
 * The root must answer while the server is away, or .ttlfs could not be reached. So must an open
 * file, for fstat; a call by its path finds the change when the lease on its name ends.
 */
static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, id);
    const bool is_exempt = id == STORE_ROOT_ID || !is_live_copy(fs, node) ||
                           (S_ISREG(node_mode(node)) && node_opens(node));

    if (is_exempt || fetch_node(request, node, false))
        fs->share->local.getattr(request, id, file);
}

/* A deadline is not final until the server has the value, since the key may keep the one it had. */
static bool admit_reading(fuse_req_t request, fuse_ino_t id)
{
    const struct fs *fs = fs_of(request);
    const struct node *node = store_find(fs->store, id);
    char path[PATH_MAX];

    if (!is_live_copy(fs, node))
        return true;
    return find_path(request, node, NULL, path) && changes_settle(request, path) &&
           fetch_node(request, node, false);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t capacity)
{
    if (!store_supports_attribute(name) || admit_reading(request, id))
        fs_of(request)->share->local.getxattr(request, id, name, capacity);
}

static void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t capacity)
{
    if (admit_reading(request, id))
        fs_of(request)->share->local.listxattr(request, id, capacity);
}

/* A call of setxattr, or of removexattr if `value` is null. */
struct setting {
    const char *name;
    const char *value;
    size_t length;
    int flags;
};

static bool is_named(const struct setting *setting, const char *name)
{
    return strcasecmp(setting->name, name) == 0;
}

static bool is_refused(const struct node *node, const struct setting *setting)
{
    const bool is_directory = S_ISDIR(node_mode(node));

    if (!setting->value)
        return false;
    if (is_directory && (is_named(setting, ATTRIBUTE_SIZE) || is_named(setting, ATTRIBUTE_POLICY) ||
                         is_named(setting, ATTRIBUTE_UNIT)))
        return true;
    return copy_is_shared(node) && (is_named(setting, ATTRIBUTE_IDLE) ||
                                    (is_directory && is_named(setting, ATTRIBUTE_EXPIRES)));
}

/* Reads the setting as the store would. A removal is "never, if there is one". */
static int parse_setting(const struct fs *fs, const struct setting *setting, unsigned *conditions,
                         int64_t *duration_ns)
{
    char text[LONGEST_TEXT + 1];
    int64_t wall_ns;

    *conditions = IF_SET;
    *duration_ns = NEVER;
    if (!setting->value)
        return 0;
    if (text_from_bytes(setting->value, setting->length, text, sizeof text) != 0)
        return -EINVAL;
    *conditions = take_condition(text) | (setting->flags & XATTR_CREATE ? IF_UNSET : 0) |
                  (setting->flags & XATTR_REPLACE ? IF_SET : 0);
    if (is_named(setting, ATTRIBUTE_TTL))
        return parse_duration(text, duration_ns);

    const int error = parse_date(text, fs->now.wall_ns, &wall_ns);
    if (!error && wall_ns != NEVER)
        *duration_ns = MAX(wall_ns, fs->now.wall_ns) - fs->now.wall_ns;
    return error;
}

static void send_setting(fuse_req_t request, const struct node *node, const struct setting *setting)
{
    struct fs *fs = fs_of(request);
    const bool is_directory = S_ISDIR(node_mode(node));
    char text[TIME_TEXT_SIZE] = "";
    char path[PATH_MAX];
    struct command command;
    unsigned conditions;
    int64_t duration_ns;
    const int error = parse_setting(fs, setting, &conditions, &duration_ns);

    if (error || (is_directory && duration_ns == 0)) {
        fuse_reply_err(request, error ? -error : EINVAL);
        return;
    }
    if (!admit_reading(request, node_id(node)) || !changes_admit(request) ||
        !find_path(request, node, NULL, path))
        return;

    script_begin(fs, &command, is_directory ? script_set_default_ttl : script_set_ttl, path);
    command_add_number(&command, conditions);
    if (is_directory && setting->value)
        format_duration(duration_ns, text);
    if (is_directory)
        command_add(&command, text);
    else
        command_add_number(&command, milliseconds_for(duration_ns));
    change_send(request, path, &command);
}

/* A directory's new TTL is left for the next fetch to bring. */
static void finish_setting(fuse_req_t request, fuse_ino_t id)
{
    struct fs *fs = fs_of(request);
    const struct change *change = change_answered(fs);
    struct node *node = store_find(fs->store, id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;

    if (draft)
        draft->has_own_deadline = true;
    if (node && S_ISREG(node_mode(node)))
        copy_set_deadline(fs, node, deadline_from(change->call.sent_ns, change->result));
    retry_end(request, id);
    reply_status(request, 0);
}

/* The deadline of a value that the server does not have yet is published with it. */
static void set_on_draft(fuse_req_t request, struct node *node, struct draft *draft,
                         const struct setting *setting)
{
    struct store *store = fs_of(request)->store;
    int error = -ENOMEM;

    if (draft && setting->value)
        error = store_set_attribute(store, node, setting->name, setting->value, setting->length,
                                    setting->flags);
    else if (draft)
        error = store_remove_attribute(store, node, setting->name);
    if (!error)
        draft->has_own_deadline = true;
    reply_status(request, error);
}

/* Returns false if it is for the ordinary handler. */
static bool change_attribute(fuse_req_t request, fuse_ino_t id, const struct setting *setting)
{
    struct fs *fs = fs_of(request);
    struct node *node = store_find(fs->store, id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;
    const bool is_deadline =
        node && (is_named(setting, ATTRIBUTE_TTL) ||
                 (is_named(setting, ATTRIBUTE_EXPIRES) && S_ISREG(node_mode(node))));

    if (answer_of(request) == ANSWER_CHANGED)
        finish_setting(request, id);
    else if (node && is_refused(node, setting))
        fuse_reply_err(request, EOPNOTSUPP);
    else if (is_deadline && node_is(node, NODE_STAGED))
        set_on_draft(request, node, draft_of_staged(fs, node), setting);
    else if (!is_deadline || !is_live_copy(fs, node))
        return false;
    else if (draft && draft->is_dirty)
        set_on_draft(request, node, draft, setting);
    else
        send_setting(request, node, setting);
    return true;
}

static void on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value,
                        size_t length, int flags)
{
    if (!change_attribute(request, id, &(struct setting){name, value, length, flags}))
        fs_of(request)->share->local.setxattr(request, id, name, value, length, flags);
}

static void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name)
{
    if (!change_attribute(request, id, &(struct setting){.name = name}))
        fs_of(request)->share->local.removexattr(request, id, name);
}

void wrap_metadata_operations(struct fuse_lowlevel_ops *operations)
{
    operations->getattr = on_getattr;
    operations->getxattr = on_getxattr;
    operations->listxattr = on_listxattr;
    operations->setxattr = on_setxattr;
    operations->removexattr = on_removexattr;
}
