#include "fs/share/publish.h"

#include <utlist.h>

#include "common/allocator.h"
#include "common/report.h"
#include "fs/share/state.h"

/* The most of a value that goes in one command. No server can be set to refuse that much. */
#define PIECE_BYTES    (256 * 1024)
#define PIECES_AT_ONCE 4

#define NO_DEADLINE_OF_ITS_OWN INT64_MIN

struct publication {
    struct change change;
    struct publication *prev, *next;

    enum requirement requirement;
    char *operand; /* owned, or null */
    int64_t own_deadline_ns;
    int64_t default_ttl_ns;
    bool is_optional; /* It is no failure if the key is there already. */

    uint64_t node_id; /* whose value it is, or 0 if the server's key is renamed */
    size_t size;
    char *value; /* owned: a copy of a small one, until it is sent */

    struct node *uploaded; /* held: the node of a large one */
    struct fill_census fills;
    size_t uploaded_bytes;
    char scratch_key[SCRATCH_KEY_SIZE];
};

void publish_note_failure(struct fs *fs, const char *path, int error)
{
    const char *cause = strerror(-error);

    if (error == -EIO)
        cause =
            link_is_up(fs) ? link_refusal(fs) : "the server is away, and may or may not have it";
    else if (error == -ENOLCK)
        cause = "its reservation ran out, and another host has taken the name";
    fs->share->counters.share_unpublished++;
    report("could not publish %s: %s", path, cause);
}

int publish_check(const struct fs *fs, const struct draft *draft, const struct node *node)
{
    if (draft->error)
        return draft->error;
    if (node_is(node, NODE_CUT_OFF))
        return -ENOSPC;
    return node_size(node) > link_largest_value(fs) ? -EFBIG : 0;
}

bool publish_is_instant(const struct node *node)
{
    return node_size(node) <= PIECE_BYTES;
}

static void gather_parts(void *context, const struct iovec *parts, int count)
{
    char **end = context;

    for (int i = 0; i < count; i++)
        *end = mempcpy(*end, parts[i].iov_base, parts[i].iov_len);
}

/* Returns a copy of part of the value, for the caller to free; or null if memory ran out. */
static char *read_piece(const struct node *node, size_t offset, size_t length)
{
    char *piece = calloc(1, length + 1);
    char *end = piece;

    if (piece && length > 0)
        store_read(node, offset, length, gather_parts, &end);
    return piece;
}

static void send_script(struct fs *fs, struct publication *publication, const char *origin,
                        const char *source, size_t source_length, const char *former_key)
{
    static const char *const requirements[] = {[REQUIRE_NOTHING] = "",
                                               [REQUIRE_ABSENT] = "absent",
                                               [REQUIRE_RESERVED] = "reserved",
                                               [REQUIRE_PRESENT] = "present",
                                               [REQUIRE_LINE] = "line"};
    static const char *const rules[] = {
        [OVERWRITE_RENEW] = "renew", [OVERWRITE_KEEP] = "keep", [OVERWRITE_CLEAR] = "clear"};
    const bool has_own = publication->own_deadline_ns != NO_DEADLINE_OF_ITS_OWN;
    struct command command;

    script_begin(fs, &command, script_commit, publication->change.path);
    command_add(&command, requirements[publication->requirement]);
    command_add(&command, publication->operand ? publication->operand : "");
    command_add_duration(&command, has_own,
                         has_own ? publication->own_deadline_ns - fs->now.boot_ns : 0);
    command_add_duration(&command, publication->default_ttl_ns != NEVER,
                         publication->default_ttl_ns);
    command_add(&command, rules[store_settings(fs->store)->overwrite]);
    command_add(&command, origin);
    command_add_bytes(&command, source, source_length);
    command_add_number(&command, (int64_t)publication->size);
    command_add(&command, former_key);
    link_send(fs, &publication->change.call, &command);
}

static void send_plain_set(struct fs *fs, struct publication *publication, const char *key)
{
    const bool has_own = publication->own_deadline_ns != NO_DEADLINE_OF_ITS_OWN;
    const int64_t milliseconds = milliseconds_for(
        has_own ? publication->own_deadline_ns - fs->now.boot_ns : publication->default_ttl_ns);
    struct command command;

    COMMAND_BEGIN(&command, "SET", key);
    command_add_bytes(&command, publication->value, publication->size);
    if (milliseconds == 0) {
        COMMAND_BEGIN(&command, "UNLINK", key);
    } else if (milliseconds != MILLISECONDS_NEVER) {
        command_add(&command, "PX");
        command_add_number(&command, milliseconds);
    } else if (!has_own && store_settings(fs->store)->overwrite == OVERWRITE_RENEW) {
        command_add(&command, "KEEPTTL");
    }
    link_send(fs, &publication->change.call, &command);
}

/* Whether an upload might expire between the script that gives it its deadline and its rename. */
static bool is_short_lived(const struct fs *fs, const struct publication *publication)
{
    if (publication->own_deadline_ns != NO_DEADLINE_OF_ITS_OWN)
        return publication->own_deadline_ns < fs->now.boot_ns + SECOND;
    return publication->default_ttl_ns < SECOND;
}

/* Returns false if it takes a script. */
static bool send_plainly(struct fs *fs, struct publication *publication)
{
    struct change *change = &publication->change;
    char key[KEY_SIZE];
    struct command command;

    if (publication->requirement != REQUIRE_NOTHING || change->former_path ||
        store_settings(fs->store)->overwrite == OVERWRITE_KEEP ||
        (!publication->value && is_short_lived(fs, publication)))
        return false;
    key_for(fs, change->path, false, key);
    if (publication->value) {
        send_plain_set(fs, publication, key);
    } else {
        const char *scratch_key = publication->scratch_key;

        send_script(fs, publication, "prepare", scratch_key, strlen(scratch_key), "");
        COMMAND_BEGIN(&command, "RENAME", scratch_key, key);
        link_send(fs, &change->call, &command);
    }
    COMMAND_BEGIN(&command, "PTTL", key);
    link_send(fs, &change->call, &command);
    return true;
}

static void send_scripted(struct fs *fs, struct publication *publication)
{
    const char *scratch_key = publication->scratch_key;
    char former_key[KEY_SIZE] = "";

    if (publication->change.former_path)
        key_for(fs, publication->change.former_path, false, former_key);
    if (publication->value)
        send_script(fs, publication, "value", publication->value, publication->size, former_key);
    else if (publication->node_id)
        send_script(fs, publication, "upload", scratch_key, strlen(scratch_key), former_key);
    else
        send_script(fs, publication, "key", former_key, strlen(former_key), "");
    publication->change.is_overtaken = true;
}

static void leave_queue(struct fs *fs, struct publication *publication)
{
    DL_DELETE(fs->share->publications.unsent, publication);
    change_set_unsent(fs, &publication->change, false);
}

/* The markers go second: then an rmdir on another host either sees the key, or is undone. */
static void commit(struct fs *fs, struct publication *publication)
{
    publication->change.call.finish = change_finish;
    if (!send_plainly(fs, publication))
        send_scripted(fs, publication);
    copies_keep_directories(fs, publication->change.path);
    leave_queue(fs, publication);
}

static void send_unsent(struct fs *fs);

/* A value that was written aside can take the file's place with no write that we could delay. */
static bool has_been_swapped(const struct fs *fs, const struct publication *publication)
{
    const struct fill_census fills = fills_census(fs, publication->uploaded);

    return publication->fills.aside > 0 && (fills.aside != publication->fills.aside ||
                                            fills.in_place != publication->fills.in_place);
}

static void take_upload_reply(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    (void)reply;
    struct publication *publication = CONTAINER_OF(call, struct publication, change.call);
    struct command command;

    if (!error && has_been_swapped(fs, publication))
        error = -EAGAIN;
    if (error) {
        COMMAND_BEGIN(&command, "UNLINK", publication->scratch_key);
        link_tell(fs, &command);
        leave_queue(fs, publication);
    }
    send_unsent(fs);
    if (error)
        change_end(fs, &publication->change, error);
}

/* A piece that there is no memory for is left out, and the server then refuses the short value. */
static void upload_pieces(struct fs *fs, struct publication *publication)
{
    struct call *call = &publication->change.call;
    struct command command;

    call->finish = take_upload_reply;
    for (int i = 0; i < PIECES_AT_ONCE && publication->uploaded_bytes < publication->size; i++) {
        const bool is_first = publication->uploaded_bytes == 0;
        const size_t length = MIN(publication->size - publication->uploaded_bytes, PIECE_BYTES);
        char *piece = read_piece(publication->uploaded, publication->uploaded_bytes, length);

        COMMAND_BEGIN(&command, is_first ? "SET" : "APPEND", publication->scratch_key);
        command_add_bytes(&command, piece ? piece : "", piece ? length : 0);
        if (is_first) {
            command_add(&command, "PX");
            command_add_number(&command, CLAIM_LIFETIME_MS);
        }
        link_send(fs, call, &command);
        free_wiped(piece);
        publication->uploaded_bytes += length;
    }
    COMMAND_BEGIN(&command, "PEXPIRE", publication->scratch_key);
    command_add_number(&command, CLAIM_LIFETIME_MS);
    link_send(fs, call, &command);
}

static void send_unsent(struct fs *fs)
{
    for (struct publication *first; (first = fs->share->publications.unsent);) {
        if (first->change.call.replies_left)
            return;
        if (first->uploaded && first->uploaded_bytes < first->size)
            upload_pieces(fs, first);
        else
            commit(fs, first);
    }
}

static void release_value(struct fs *fs, struct publication *publication)
{
    free_wiped(publication->value);
    free_wiped(publication->operand);
    if (publication->uploaded)
        store_unhold(fs->store, publication->uploaded);
}

/* The copy has had the new value all along. It lacks only the deadline that the server settled on.
 */
static int conclude_draft(struct fs *fs, struct change *change, int error)
{
    struct publication *publication = CONTAINER_OF(change, struct publication, change);

    release_value(fs, publication);
    struct node *node = copy_find(fs, change->path);
    const bool is_ours = node && node_id(node) == publication->node_id;
    struct draft *draft = is_ours ? draft_find(fs, node) : NULL;

    if (is_ours && (draft || change->is_overtaken) && !error)
        copy_expect_echo(fs, node);
    if (error || !is_ours || draft || change->is_overtaken)
        news_of_path(fs, change->path);
    if (error == -EEXIST && publication->is_optional)
        return 0;
    if (error)
        publish_note_failure(fs, change->path, error);
    if (error && draft && !draft->is_dirty)
        draft->error = error;
    if (!error && is_ours && !draft && !changes_any_of(fs, change->path))
        copy_set_deadline(fs, node, deadline_from(change->call.sent_ns, change->result));
    fs->share->counters.share_published += !error;
    return error;
}

static int conclude_renaming(struct fs *fs, struct change *change, int error)
{
    struct publication *publication = CONTAINER_OF(change, struct publication, change);
    const struct node *node = store_find(fs->store, publication->node_id);
    struct draft *draft = node ? draft_find(fs, node) : NULL;

    if (error && draft)
        draft->is_dirty = true;
    else if (error && node && change->former_path)
        publish_note_failure(fs, change->former_path, error); /* It has been closed meanwhile. */
    fs->share->counters.share_published += !error && publication->node_id;
    release_value(fs, publication);
    news_of_path(fs, change->path);
    return error;
}

struct plan {
    const char *path, *former_path;
    const struct node *directory;
    enum requirement requirement;
    const char *operand;
    const struct draft *draft;
    struct node *node;
};

/* Returns null if memory ran out. The caller sets `conclude`, and then calls send_unsent. */
static struct publication *enqueue(struct fs *fs, const struct plan *plan)
{
    const size_t size = plan->node ? node_size(plan->node) : 0;
    const bool is_small = plan->node && publish_is_instant(plan->node);
    char *value = is_small ? read_piece(plan->node, 0, size) : NULL;
    char *operand = plan->operand ? strdup(plan->operand) : NULL;
    struct change *change =
        (value || !is_small) && (operand || !plan->operand)
            ? change_new(fs, sizeof(struct publication), plan->path, plan->former_path)
            : NULL;

    if (!change) {
        free_wiped(value);
        free_wiped(operand);
        return NULL;
    }
    struct publication *publication = CONTAINER_OF(change, struct publication, change);
    publication->requirement = plan->requirement;
    publication->operand = operand;
    publication->own_deadline_ns = plan->draft && plan->draft->has_own_deadline
                                       ? store_deadline(fs->store, plan->node)
                                       : NO_DEADLINE_OF_ITS_OWN;
    publication->default_ttl_ns = store_default_ttl(fs->store, plan->directory);
    publication->node_id = plan->node ? node_id(plan->node) : 0;
    publication->size = size;
    publication->value = value;
    if (plan->node && !is_small) {
        store_hold(fs->store, plan->node);
        publication->uploaded = plan->node;
        publication->fills = fills_census(fs, plan->node);
        claims_name_scratch_key(fs, publication->scratch_key);
        change_freeze(fs, change, plan->node);
    }
    change_set_bytes(fs, change, size);
    change_set_unsent(fs, change, true);
    DL_APPEND(fs->share->publications.unsent, publication);
    return publication;
}

struct change *publish_draft(struct fs *fs, struct draft *draft, struct node *node)
{
    /* `touch` and `flock` make a file only because they found none, and must replace no other. */
    const bool is_optional = !draft->claim && !draft->replaces && node_size(node) == 0;
    struct plan plan = {
        .path = draft->path, .directory = node_parent(node), .draft = draft, .node = node};

    if (draft->claim) {
        plan.requirement = REQUIRE_RESERVED;
        plan.operand = draft->claim->token;
    } else if (is_optional) {
        plan.requirement = REQUIRE_ABSENT;
    }
    int error = publish_check(fs, draft, node);
    struct publication *publication = error ? NULL : enqueue(fs, &plan);
    if (!publication) {
        draft->error = error ? error : -ENOMEM;
        publish_note_failure(fs, draft->path, draft->error);
        news_of_path(fs, draft->path);
        return NULL;
    }
    publication->is_optional = is_optional;
    publication->change.conclude = conclude_draft;
    publication->change.claim = draft->claim;
    draft->claim = NULL;
    draft->replaces = true;
    fetches_supersede(fs, draft->path);
    copy_mark_fresh(fs, node);
    send_unsent(fs);
    return &publication->change;
}

struct change *publish_renaming(struct fs *fs, const struct renaming *renaming)
{
    struct draft *draft = renaming->draft;
    struct plan plan = {
        .path = renaming->to_path,
        .former_path = renaming->from_path,
        .directory = renaming->to_directory,
        .requirement = draft ? draft->requirement : REQUIRE_NOTHING,
        .operand = draft ? draft->line : NULL,
        .draft = draft,
        .node = renaming->node,
    };

    if (!renaming->may_replace)
        plan.requirement = REQUIRE_ABSENT;
    struct publication *publication = enqueue(fs, &plan);
    if (!publication)
        return NULL;
    publication->change.conclude = conclude_renaming;
    if (draft) {
        draft->is_dirty = false;
        change_freeze(fs, &publication->change, renaming->node);
    }
    send_unsent(fs);
    return &publication->change;
}
