#include "store/persist/encode.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "common/text/parse.h"
#include "common/util.h"
#include "store/persist/batch.h"
#include "store/persist/group.h"
#include "store/persist/ledger.h"
#include "store/transfer.h"
#include "store/value/backing.h"
#include "store/value/chunks.h"
#include "store/value/value.h"

static struct blob text_blob(const char *text)
{
    return (struct blob){text, strlen(text)};
}

int64_t stored_duration(int64_t duration_ns)
{
    return duration_ns == NEVER ? STORED_NEVER : duration_ns;
}

int64_t loaded_duration(int64_t stored)
{
    return stored == STORED_NEVER ? NEVER : stored;
}

int64_t stored_time(const struct ledger *ledger, int64_t boot_ns)
{
    return boot_ns == NEVER ? STORED_NEVER : MAX(boot_ns + ledger->epoch_ns, 0);
}

int64_t loaded_time(const struct ledger *ledger, int64_t stored)
{
    return stored == STORED_NEVER ? NEVER : stored - ledger->epoch_ns;
}

void encode_policy_state(const struct policy_state *state, int64_t numbers[static 4])
{
    numbers[0] = state->ticks;
    numbers[1] = state->turnover;
    numbers[2] = state->main_end;
    numbers[3] = (int64_t)(state->share_shift / SHARE_SHIFT_UNIT);
}

struct policy_state decode_policy_state(const int64_t numbers[static 4])
{
    return (struct policy_state){numbers[0], numbers[1], numbers[2],
                                 (double)numbers[3] * SHARE_SHIFT_UNIT};
}

static bool has_chunks(const struct value *value)
{
    return value && !value_backing(value) &&
           (value_tracks_chunks(value) || value_size(value) > MOST_INLINE_BYTES);
}

unsigned encode_rows_of(const struct node *node)
{
    return ROWS_NODE | (has_chunks(export_value(node)) ? ROWS_CHUNKS : 0U) |
           (export_has_lists(node) ? ROWS_LISTS : 0U);
}

void encode_chunk(uint32_t slot, const struct chunk *chunk, struct batch *batch)
{
    const struct row row = {{slot, (int64_t)chunk->offset}, {{chunk->data, chunk->length}}};
    batch_add(batch, PUT_CHUNK, &row);
}

/* A node's links and attributes, which are numbered together. */
struct lists {
    uint32_t slot;
    int64_t count;
    struct batch *batch; /* or null, to only count */
};

static void encode_attribute(void *context, const char *name, const char *value, size_t length)
{
    struct lists *lists = context;
    const struct row row = {{lists->slot, ++lists->count}, {text_blob(name), {value, length}}};

    if (lists->batch)
        batch_add(lists->batch, PUT_ATTRIBUTE, &row);
}

/* Returns how many rows they take. With no batch it only counts. */
static int64_t encode_lists(const struct node *node, struct batch *batch)
{
    struct lists lists = {export_slot(node), 0, batch};
    uint32_t parent_slot;

    for (const char *name; (name = export_name(node, (uint32_t)lists.count + 1, &parent_slot));) {
        const struct row row = {{lists.slot, ++lists.count, parent_slot}, {text_blob(name)}};
        if (batch)
            batch_add(batch, PUT_LINK, &row);
    }
    export_attributes(node, encode_attribute, &lists);
    return lists.count;
}

static int64_t encode_flags(const struct node_image *image)
{
    return (image->owns_ttl ? FLAG_OWN_TTL : 0) | (image->owns_date ? FLAG_OWN_DATE : 0) |
           (image->owns_idle ? FLAG_OWN_IDLE : 0) | (image->owns_pin ? FLAG_OWN_PIN : 0) |
           (image->pinned ? FLAG_PINNED : 0) | (image->owns_effort ? FLAG_OWN_COST : 0);
}

static struct row encode_image(const struct ledger *ledger, const struct node_image *image)
{
    const bool is_directory = S_ISDIR(image->mode);
    const bool is_idle = !is_directory && image->idle_ns != NEVER;

    return (struct row){
        .numbers = {
            [NODE_ID] = (uint32_t)image->id,
            [NODE_GENERATION] = (int64_t)(image->id >> 32),
            [NODE_MODE] = image->mode,
            [NODE_UID] = image->uid,
            [NODE_GID] = image->gid,
            [NODE_ATIME] = image->atime_ns,
            [NODE_MTIME] = image->mtime_ns,
            [NODE_CTIME] = image->ctime_ns,
            [NODE_SIZE] = (int64_t)image->size,
            [NODE_EXPIRES] = stored_time(ledger, image->deadline_ns),
            [NODE_TTL] = stored_duration(image->ttl_ns),
            [NODE_IDLE] = stored_duration(image->idle_ns),
            [NODE_CLOSED] = is_idle ? stored_time(ledger, image->closed_ns) : 0,
            [NODE_COST] = image->effort_ns,
            [NODE_FLAGS] = encode_flags(image),
            [NODE_RANK] = is_directory ? stored_time(ledger, image->rank) : image->rank,
        }};
}

/* A node's row, waiting for its value to be read. */
struct pending_row {
    struct row row;
    struct batch *batch;
};

static void add_only_chunk(void *context, const struct chunk *chunk)
{
    const struct pending_row *pending = context;

    encode_chunk((uint32_t)pending->row.numbers[NODE_ID], chunk, pending->batch);
}

static void add_row_with_value(void *context, const struct chunk *chunk)
{
    struct pending_row *pending = context;

    pending->row.blobs[BLOB_DATA] = (struct blob){chunk->data, chunk->length};
    batch_add(pending->batch, PUT_NODE, &pending->row);
}

/*
 * The row of a value in a file has, for its data, the runs of blocks that take disk. Most files
 * have just those that their size calls for, which is left unsaid.
 */
static void add_row_with_backing(struct pending_row *pending, const struct backing *backing)
{
    const struct blocks *blocks = &backing->blocks;
    const bool is_dense = !blocks->runs && blocks->bytes == block_end(backing->size);
    const size_t count = is_dense ? 0 : MAX(blocks_run_count(blocks), 1);
    struct range *runs = count ? malloc(count * sizeof *runs) : NULL;

    if (count && !runs) {
        pending->batch->has_failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const struct range run = blocks_run(blocks, i);
        runs[i] = (struct range){htole64(run.start), htole64(run.end)};
    }
    pending->row.numbers[NODE_FILE] = (int64_t)backing->file_id;
    pending->row.blobs[BLOB_DATA] = (struct blob){(const char *)runs, count * sizeof *runs};
    batch_add(pending->batch, PUT_NODE, &pending->row);
    free(runs);
}

bool decode_run(const struct row *row, size_t index, struct range *run)
{
    const struct blob *data = &row->blobs[BLOB_DATA];

    if (data->length == 0) {
        *run = (struct range){0, (uint64_t)row->numbers[NODE_SIZE]};
        return index == 0;
    }
    if (index >= data->length / sizeof *run)
        return false;
    memcpy(run, data->data + index * sizeof *run, sizeof *run);
    *run = (struct range){le64toh(run->start), le64toh(run->end)};
    return true;
}

void encode_node(const struct ledger *ledger, const struct node *node, unsigned rows,
                 struct batch *batch)
{
    const struct node_image image = export_image(ledger->store, node);
    const struct value *value = export_value(node);
    struct pending_row pending = {encode_image(ledger, &image), batch};
    int64_t *numbers = pending.row.numbers;
    uint32_t parent_slot = 0;
    const char *name = export_name(node, 0, &parent_slot);
    char group[MOST_GROUP_BYTES];

    pending.row.blobs[BLOB_NAME] = text_blob(name ? name : "");
    pending.row.blobs[BLOB_DATA] = encode_group(ledger, node, group);
    numbers[NODE_PARENT] = parent_slot;
    numbers[NODE_PARTS] = encode_lists(node, rows & ROWS_LISTS ? batch : NULL);
    if (value && value_backing(value)) {
        add_row_with_backing(&pending, value_backing(value));
        return;
    }
    if (value && !has_chunks(value)) {
        value_read_whole(value, add_row_with_value, &pending);
        return;
    }
    if (value) {
        numbers[NODE_PARTS] += (int64_t)value_chunk_count(value);
        if (rows & ROWS_CHUNKS && !value_tracks_chunks(value))
            value_read_whole(value, add_only_chunk, &pending);
    }
    batch_add(batch, PUT_NODE, &pending.row);
}

struct node_image decode_node(const struct ledger *ledger, const struct row *row)
{
    const int64_t *numbers = row->numbers;
    const int64_t flags = numbers[NODE_FLAGS];
    const mode_t mode = (uint16_t)numbers[NODE_MODE];

    return (struct node_image){
        .id = (uint64_t)numbers[NODE_GENERATION] << 32 | (uint32_t)numbers[NODE_ID],
        .mode = mode,
        .uid = (uid_t)numbers[NODE_UID],
        .gid = (gid_t)numbers[NODE_GID],
        .atime_ns = numbers[NODE_ATIME],
        .mtime_ns = numbers[NODE_MTIME],
        .ctime_ns = numbers[NODE_CTIME],
        .size = (uint64_t)numbers[NODE_SIZE],
        .deadline_ns = loaded_time(ledger, numbers[NODE_EXPIRES]),
        .closed_ns = loaded_time(ledger, numbers[NODE_CLOSED]),
        .rank = S_ISDIR(mode) ? loaded_time(ledger, numbers[NODE_RANK]) : numbers[NODE_RANK],
        .effort_ns = numbers[NODE_COST],
        .owns_effort = flags & FLAG_OWN_COST,
        .owns_ttl = flags & FLAG_OWN_TTL,
        .owns_date = flags & FLAG_OWN_DATE,
        .owns_idle = flags & FLAG_OWN_IDLE,
        .ttl_ns = loaded_duration(numbers[NODE_TTL]),
        .idle_ns = loaded_duration(numbers[NODE_IDLE]),
        .owns_pin = flags & FLAG_OWN_PIN,
        .pinned = flags & FLAG_PINNED,
    };
}

void encode_mount(const struct ledger *ledger, struct row *row)
{
    const struct instant now = export_now(ledger->store);
    struct policy_state state;
    const struct policy *policy = export_policy(ledger->store, &state);
    int64_t *numbers = row->numbers;

    numbers[MOUNT_ID] = 1;
    numbers[MOUNT_NODES] = ledger->rows;
    numbers[MOUNT_SAVED] = now.wall_ns;
    /* A step of the wall clock moves every date. It is stored once, here, and not in every row. */
    numbers[MOUNT_SKEW] = now.wall_ns - now.boot_ns - ledger->epoch_ns;
    encode_policy_state(&state, &numbers[MOUNT_TICKS]);
    row->blobs[BLOB_NAME] = text_blob(policy ? policy->name : "");
}

/* Returns null if the name is empty or unknown. */
static const struct policy *decode_policy(struct blob name)
{
    char text[POLICY_NAME_SIZE];

    return text_from_bytes(name.data, name.length, text, sizeof text) == 0 ? policy_find(text)
                                                                           : NULL;
}

void decode_mount(struct ledger *ledger, struct import *import, const struct row *row)
{
    const struct instant now = export_now(ledger->store);
    const int64_t *numbers = row->numbers;
    const struct policy_state state = decode_policy_state(&numbers[MOUNT_TICKS]);

    /* If the clock has gone back since the save, the downtime counts as 0, so that no TTL grows. */
    ledger->epoch_ns = MAX(now.wall_ns, numbers[MOUNT_SAVED]) - now.boot_ns - numbers[MOUNT_SKEW];
    import_policy(import, decode_policy(row->blobs[BLOB_NAME]), &state);
}

void encode_root_options(const struct store *store, struct row *row)
{
    const struct node_image root = export_image(store, export_node_in(store, STORE_ROOT_ID));

    row->numbers[MOUNT_MODE] = root.mode;
    row->numbers[MOUNT_UID] = root.uid;
    row->numbers[MOUNT_GID] = root.gid;
    row->numbers[MOUNT_TTL] = stored_duration(root.ttl_ns);
    row->numbers[MOUNT_IDLE] = stored_duration(root.idle_ns);
}

void decode_root_options(struct store *store, const struct row *old, const struct row *new)
{
    struct node *node = export_node_in(store, STORE_ROOT_ID);
    struct node_image root = export_image(store, node);
    const int64_t *was = old->numbers;
    const int64_t *is = new->numbers;

    if (is[MOUNT_MODE] != was[MOUNT_MODE])
        root.mode = (uint16_t)is[MOUNT_MODE];
    if (is[MOUNT_UID] != was[MOUNT_UID])
        root.uid = (uid_t)is[MOUNT_UID];
    if (is[MOUNT_GID] != was[MOUNT_GID])
        root.gid = (gid_t)is[MOUNT_GID];
    if (is[MOUNT_TTL] != was[MOUNT_TTL])
        root.ttl_ns = loaded_duration(is[MOUNT_TTL]);
    if (is[MOUNT_IDLE] != was[MOUNT_IDLE])
        root.idle_ns = loaded_duration(is[MOUNT_IDLE]);
    import_image(node, &root);
}
