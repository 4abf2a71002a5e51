/* Nodes as rows, and rows as nodes. */
#include "common/text/parse.h"
#include "store/persist/internal.h"

static struct blob text_blob(const char *text)
{
    return (struct blob){text, strlen(text)};
}

static int64_t stored_duration(int64_t duration_ns)
{
    return duration_ns == NEVER ? STORED_NEVER : duration_ns;
}

static int64_t loaded_duration(int64_t stored)
{
    return stored == STORED_NEVER ? NEVER : stored;
}

static int64_t stored_time(const struct store *store, int64_t boot_ns)
{
    return boot_ns == NEVER ? STORED_NEVER : MAX(boot_ns + store->ledger->epoch_ns, 0);
}

static int64_t loaded_time(const struct store *store, int64_t stored)
{
    return stored == STORED_NEVER ? NEVER : stored - store->ledger->epoch_ns;
}

bool has_place_in_file(const struct node *node)
{
    return !node->fixture &&
           (node_links(node) ? !node->staged : S_ISDIR(node->mode) && node->directory->entries);
}

bool has_chunks(const struct node *node)
{
    return node_has_value(node) &&
           (node->value.has_table || value_size(&node->value) > MOST_INLINE_BYTES);
}

bool has_lists(const struct node *node)
{
    return node_links(node) > 1 || (node->has_extras && node->extras->attributes);
}

void describe_chunk(const struct node *node, const struct chunk *chunk, struct batch *batch)
{
    const struct row row = {{ids_slot(node->id), (int64_t)chunk->offset},
                            {{chunk->data, chunk->length}}};
    batch_add(batch, PUT_CHUNK, &row);
}

/* Returns how many rows they take. With no batch it only counts. */
static int64_t describe_lists(const struct node *node, struct batch *batch)
{
    const uint32_t slot = ids_slot(node->id);
    int64_t count = 0;

    for (const struct dentry *entry; (entry = node_name(node, (uint32_t)count + 1));) {
        const struct row row = {{slot, ++count, ids_slot(entry->parent->id)},
                                {text_blob(entry->name)}};
        if (batch)
            batch_add(batch, PUT_LINK, &row);
    }
    for (const struct attribute *each = node->extras->attributes; each; each = each->next) {
        const struct row row = {{slot, ++count},
                                {text_blob(each->name), {strchr(each->name, 0) + 1, each->length}}};
        if (batch)
            batch_add(batch, PUT_ATTRIBUTE, &row);
    }
    return count;
}

static void describe_directory(const struct store *store, const struct node *node, int64_t *numbers)
{
    const struct defaults *defaults = &node->directory->defaults;

    numbers[NODE_TTL] = stored_duration(defaults->ttl_ns);
    numbers[NODE_IDLE] = stored_duration(defaults->idle_ns);
    numbers[NODE_FLAGS] |= (defaults->pin != PIN_UNSET ? FLAG_OWN_PIN : 0) |
                           (defaults->pin == PIN_ON ? FLAG_PINNED : 0);
    numbers[NODE_RANK] = stored_time(store, node->rank);
}

static void describe_key(const struct store *store, const struct node *node, int64_t *numbers)
{
    const int64_t idle_ns = lifetime_idle(node);

    numbers[NODE_SIZE] = (int64_t)(node_has_value(node) ? value_size(&node->value) : node->device);
    numbers[NODE_TTL] = stored_duration(node->ttl_ns);
    numbers[NODE_IDLE] = stored_duration(idle_ns);
    if (idle_ns != NEVER) {
        const bool is_in_use = node->opens || node->unclaimed;
        numbers[NODE_CLOSED] =
            stored_time(store, is_in_use ? store->now.boot_ns : node->extras->closed_ns);
    }
    numbers[NODE_FLAGS] |= (node->owns_idle ? FLAG_OWN_IDLE : 0) |
                           (node->owns_pin ? FLAG_OWN_PIN : 0) | (node->pinned ? FLAG_PINNED : 0);
    numbers[NODE_RANK] = node->rank;
}

void describe_node(const struct store *store, const struct node *node, bool with_value,
                   bool with_lists, struct batch *batch)
{
    const struct node *parent = node_parent(node);
    struct row row = {
        {
            [NODE_ID] = ids_slot(node->id),
            [NODE_GENERATION] = (int64_t)(node->id >> 32),
            [NODE_PARENT] = parent ? ids_slot(parent->id) : 0,
            [NODE_MODE] = node->mode,
            [NODE_UID] = node->uid,
            [NODE_GID] = node->gid,
            [NODE_ATIME] = node->atime_ns,
            [NODE_MTIME] = node->mtime_ns,
            [NODE_CTIME] = node->ctime_ns,
            [NODE_EXPIRES] = stored_time(store, lifetime_fixed(store, node)),
            [NODE_FLAGS] = (node->source == FROM_OWN_TTL ? FLAG_OWN_TTL : 0) |
                           (node->source == FROM_OWN_DATE ? FLAG_OWN_DATE : 0),
            [NODE_PARTS] = has_lists(node) ? describe_lists(node, with_lists ? batch : NULL) : 0,
        },
        {text_blob(parent ? node_name(node, 0)->name : "")}};

    (S_ISDIR(node->mode) ? describe_directory : describe_key)(store, node, row.numbers);
    if (has_chunks(node)) {
        row.numbers[NODE_PARTS] += (int64_t)value_chunk_count(&node->value);
        if (with_value && !node->value.has_table) {
            const struct chunk chunk = value_only_chunk(&node->value);
            describe_chunk(node, &chunk, batch);
        }
    } else if (node_has_value(node)) {
        row.blobs[BLOB_DATA] = (struct blob){node->value.data, (size_t)value_size(&node->value)};
    }
    batch_add(batch, PUT_NODE, &row);
}

void restore_node(struct store *store, struct node *node, const struct row *row)
{
    const int64_t *numbers = row->numbers;
    const int64_t flags = numbers[NODE_FLAGS];

    node->mode = (uint16_t)numbers[NODE_MODE];
    node->uid = (uid_t)numbers[NODE_UID];
    node->gid = (gid_t)numbers[NODE_GID];
    node->atime_ns = numbers[NODE_ATIME];
    node->mtime_ns = numbers[NODE_MTIME];
    node->ctime_ns = numbers[NODE_CTIME];
    node->deadline_ns = loaded_time(store, numbers[NODE_EXPIRES]);
    node->source = FROM_DIRECTORY;
    if (flags & FLAG_OWN_TTL)
        node->source = FROM_OWN_TTL;
    else if (flags & FLAG_OWN_DATE)
        node->source = FROM_OWN_DATE;
    if (S_ISDIR(node->mode)) {
        node->directory->defaults = (struct defaults){
            loaded_duration(numbers[NODE_TTL]),
            loaded_duration(numbers[NODE_IDLE]),
            flags & FLAG_PINNED    ? PIN_ON
            : flags & FLAG_OWN_PIN ? PIN_OFF
                                   : PIN_UNSET,
        };
        node->rank = loaded_time(store, numbers[NODE_RANK]);
        return;
    }
    node->ttl_ns = loaded_duration(numbers[NODE_TTL]);
    if (node->has_extras) {
        node->extras->idle_ns = loaded_duration(numbers[NODE_IDLE]);
        node->extras->closed_ns = loaded_time(store, numbers[NODE_CLOSED]);
    }
    node->owns_idle = flags & FLAG_OWN_IDLE;
    node->owns_pin = flags & FLAG_OWN_PIN;
    node->pinned = flags & FLAG_PINNED;
    node->rank = numbers[NODE_RANK];
}

void describe_mount(const struct store *store, struct row *row)
{
    const struct policy_state *state = &store->policy_state;
    int64_t *numbers = row->numbers;

    numbers[MOUNT_ID] = 1;
    numbers[MOUNT_NODES] = store->ledger->rows;
    numbers[MOUNT_SAVED] = store->now.wall_ns;
    /* A step of the wall clock moves every date, and must not mean writing every row. */
    numbers[MOUNT_SKEW] = store->now.wall_ns - store->now.boot_ns - store->ledger->epoch_ns;
    numbers[MOUNT_TICKS] = state->ticks;
    numbers[MOUNT_TURNOVER] = state->turnover;
    numbers[MOUNT_MAIN_END] = state->main_end;
    numbers[MOUNT_SHARE_SHIFT] = (int64_t)(state->share_shift / SHARE_SHIFT_UNIT);
    row->blobs[BLOB_NAME] = text_blob(store->reranks ? "" : store->settings.policy->name);
}

void restore_mount(struct store *store, const struct row *row)
{
    const int64_t *numbers = row->numbers;
    const struct blob *name = &row->blobs[BLOB_NAME];
    char text[32] = "";

    /* A clock that has gone back says nothing of the downtime, and must not lengthen TTLs. */
    store->ledger->epoch_ns =
        MAX(store->now.wall_ns, numbers[MOUNT_SAVED]) - store->now.boot_ns - numbers[MOUNT_SKEW];

    const struct policy *policy =
        text_from_bytes(name->data, name->length, text, sizeof text) ? NULL : policy_find(text);
    store->reranks = !policy || policy->rank != store->settings.policy->rank;
    if (!store->reranks) {
        store->policy_state = (struct policy_state){
            .ticks = numbers[MOUNT_TICKS],
            .turnover = numbers[MOUNT_TURNOVER],
            .main_end = numbers[MOUNT_MAIN_END],
            .share_shift = (double)numbers[MOUNT_SHARE_SHIFT] * SHARE_SHIFT_UNIT,
        };
    }
}

void describe_root_options(const struct store *store, struct row *row)
{
    const struct node *root = ids_tenant(&store->ids, STORE_ROOT_ID);

    row->numbers[MOUNT_MODE] = root->mode;
    row->numbers[MOUNT_UID] = root->uid;
    row->numbers[MOUNT_GID] = root->gid;
    row->numbers[MOUNT_TTL] = stored_duration(root->directory->defaults.ttl_ns);
    row->numbers[MOUNT_IDLE] = stored_duration(root->directory->defaults.idle_ns);
}

void restore_root_options(struct store *store, const struct row *old, const struct row *new)
{
    struct node *root = ids_tenant(&store->ids, STORE_ROOT_ID);
    const int64_t *was = old->numbers;
    const int64_t *is = new->numbers;

    if (is[MOUNT_MODE] != was[MOUNT_MODE])
        root->mode = (uint16_t)is[MOUNT_MODE];
    if (is[MOUNT_UID] != was[MOUNT_UID])
        root->uid = (uid_t)is[MOUNT_UID];
    if (is[MOUNT_GID] != was[MOUNT_GID])
        root->gid = (gid_t)is[MOUNT_GID];
    if (is[MOUNT_TTL] != was[MOUNT_TTL])
        root->directory->defaults.ttl_ns = loaded_duration(is[MOUNT_TTL]);
    if (is[MOUNT_IDLE] != was[MOUNT_IDLE])
        root->directory->defaults.idle_ns = loaded_duration(is[MOUNT_IDLE]);
}
