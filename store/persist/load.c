/*
 * Filling a store from its database. Directories come first, and are held until the end. Keys are
 * trimmed as they arrive, so a file far larger than the size takes no more memory than two of that.
 */
#include <limits.h>

#include "store/persist/internal.h"

#define ROWS_BETWEEN_REPORTS 256

struct load {
    struct persist *persist;
    struct store *store;
    uint64_t size_bytes;
    uint64_t directory_bytes;
    const struct watcher *watcher;
    uint64_t rows, expected_nodes;
    struct row old_mount; /* only its numbers */

    struct node *node; /* whose parts are being read */
    int64_t parts;     /* that are still to come */
    uint64_t file_bytes;
    bool is_oversize;
};

typedef int row_taker(struct load *load, const struct row *row);

static int for_each_row(struct load *load, enum statement statement, row_taker *take)
{
    struct row row = {0};
    int result;

    while ((result = database_next(load->persist, statement, &row)) > 0) {
        if (++load->rows % ROWS_BETWEEN_REPORTS == 0 &&
            !load->watcher->watch(load->watcher->context, "loading", load->store->ledger->rows,
                                  load->expected_nodes))
            return -ECANCELED;
        if ((result = take(load, &row)) != 0)
            break;
    }
    return result;
}

/* Returns false unless it could be the name of a file or an attribute. */
static bool copy_name(struct blob blob, char name[static NAME_MAX + 1])
{
    if (blob.length == 0 || blob.length > NAME_MAX)
        return false;
    *(char *)mempcpy(name, blob.data, blob.length) = '\0';
    return strlen(name) == blob.length;
}

static int add_name(struct store *store, struct node *node, int64_t parent_slot, struct blob blob)
{
    struct node *parent = ids_tenant(&store->ids, (uint32_t)parent_slot);
    char name[NAME_MAX + 1];

    if (!parent || !S_ISDIR(parent->mode) || !copy_name(blob, name) || strchr(name, '/'))
        return DAMAGED;
    if (node_links(node) && !node->has_extras && !extras_attach(store, node))
        return -ENOMEM;
    if (!entry_add(store, parent, name, node))
        return -ENOMEM;
    /* A directory that closes a loop is above itself. */
    return S_ISDIR(node->mode) && node->directory->height >= STORE_MOST_DEPTH ? DAMAGED : 0;
}

static int take_link(struct load *load, const struct row *row)
{
    load->parts--;
    return S_ISDIR(load->node->mode) ? DAMAGED
                                     : add_name(load->store, load->node, row->numbers[LINK_PARENT],
                                                row->blobs[BLOB_NAME]);
}

static int take_attribute(struct load *load, const struct row *row)
{
    const struct blob *value = &row->blobs[BLOB_DATA];
    char name[NAME_MAX + 1];

    load->parts--;
    if (!copy_name(row->blobs[BLOB_NAME], name))
        return DAMAGED;
    const int error = attribute_put(load->store, load->node, name, value->data, value->length, 0);
    return error == 0 || error == -ENOMEM ? error : DAMAGED;
}

/* What lies past the end of the file was reserved by fallocate. */
static int take_chunk(struct load *load, const struct row *row)
{
    struct value *value = &load->node->value;
    const struct blob *chunk = &row->blobs[BLOB_NAME];
    const uint64_t offset = (uint64_t)row->numbers[PART_POSITION];
    const uint64_t length = MIN(chunk->length, load->file_bytes - MIN(offset, load->file_bytes));
    const uint64_t reserved = chunk->length - length;

    load->parts--;
    if (!node_has_value(load->node) || offset > INT64_MAX - chunk->length + 1)
        return DAMAGED;
    load->is_oversize |= value_cost(value) > load->size_bytes;
    if (load->is_oversize)
        return 0;

    const uint64_t old_cost = node_cost(load->node);
    const bool is_whole = value_write(value, offset, chunk->data, length) == length &&
                          value_write(value, offset + length, NULL, reserved) == reserved;
    node_recharge(load->store, load->node, old_cost);
    return is_whole ? 0 : -ENOMEM;
}

static int take_parts(struct load *load, const struct row *row)
{
    static const struct {
        enum statement statement;
        row_taker *take;
    } kinds[] = {
        {GET_CHUNKS, take_chunk}, {GET_ATTRIBUTES, take_attribute}, {GET_LINKS, take_link}};
    const uint32_t slot = ids_slot(load->node->id);
    struct account *account = &load->store->ledger->accounts[slot];
    int error = 0;

    load->parts = row->numbers[NODE_PARTS];
    load->file_bytes = (uint64_t)row->numbers[NODE_SIZE];
    load->is_oversize = false;
    for (size_t i = 0; i < COUNT_OF(kinds) && load->parts > 0 && !error; i++) {
        error = database_query(load->persist, kinds[i].statement, slot)
                    ?: for_each_row(load, kinds[i].statement, kinds[i].take);
        if (kinds[i].statement == GET_CHUNKS)
            account->has_chunks = load->parts < row->numbers[NODE_PARTS];
    }
    account->has_lists = has_lists(load->node);
    account->has_row = true;
    load->store->ledger->rows++;
    return error ?: load->parts == 0 ? 0 : DAMAGED;
}

static bool is_known_type(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
           S_ISCHR(mode) || S_ISBLK(mode);
}

/* Makes `load->node`, which is held. */
static int make_node(struct load *load, const struct row *row)
{
    const int64_t slot = row->numbers[NODE_ID];
    const struct node_spec spec = {
        .mode = (uint16_t)row->numbers[NODE_MODE],
        .device = (dev_t)row->numbers[NODE_SIZE],
        .id = (uint64_t)row->numbers[NODE_GENERATION] << 32 | (uint32_t)slot,
    };

    if (slot < 1 || slot >= MOST_SLOTS || ids_tenant(&load->store->ids, (uint32_t)slot) ||
        !is_known_type(spec.mode) || row->numbers[NODE_SIZE] < 0)
        return DAMAGED;
    load->node = node_new(load->store, &spec, 0);
    return load->node ? 0 : -ENOMEM;
}

static int make_directory(struct load *load, const struct row *row)
{
    if (!S_ISDIR((uint16_t)row->numbers[NODE_MODE]))
        return DAMAGED;
    return row->numbers[NODE_ID] == STORE_ROOT_ID ? 0 : make_node(load, row);
}

static int place_directory(struct load *load, const struct row *row)
{
    struct node *node = load->node = ids_tenant(&load->store->ids, (uint32_t)row->numbers[NODE_ID]);
    const int64_t parent = row->numbers[NODE_PARENT];

    if (!node || (parent && node_links(node)))
        return DAMAGED;
    const int error = (parent ? add_name(load->store, node, parent, row->blobs[BLOB_NAME]) : 0)
                          ?: take_parts(load, row);
    restore_node(load->store, node, row);
    node_refile(load->store, node);
    return error;
}

static int finish_value(struct load *load, const struct row *row)
{
    struct value *value = &load->node->value;
    const struct blob *data = &row->blobs[BLOB_DATA];
    const uint64_t old_cost = node_cost(load->node);
    const bool is_whole =
        value_write(value, 0, data->data, data->length) == data->length &&
        (value_size(value) >= load->file_bytes || value_truncate(value, load->file_bytes));

    while (value->has_table && value_take_unsaved(value, FIRST_ROUND, &(struct chunk){0}))
        continue;
    node_recharge(load->store, load->node, old_cost);
    return is_whole ? 0 : -ENOMEM;
}

static int trim(struct load *load, uint64_t id)
{
    struct store *store = load->store;
    struct node *node = store_find(store, id); /* It may have died meanwhile. */
    const uint64_t room_bytes = load->size_bytes + load->directory_bytes;

    if (node && (load->is_oversize || node_cost(node) > load->size_bytes)) {
        if (node->pool == POOL_NONE)
            return TOO_LARGE;
        node_remove(store, node, EVICTED);
    }
    while (store->counters.used_bytes > room_bytes) {
        if (!evict_live(store, room_bytes, 0))
            return TOO_LARGE;
    }
    return 0;
}

static int take_key(struct load *load, const struct row *row)
{
    struct store *store = load->store;

    if (S_ISDIR((uint16_t)row->numbers[NODE_MODE]))
        return 0;
    store->ledger->is_muted = true;
    int error = make_node(load, row);
    struct node *node = load->node;
    if (!error && row->numbers[NODE_IDLE] != STORED_NEVER && !extras_attach(store, node))
        error = -ENOMEM;
    error = error ?: add_name(store, node, row->numbers[NODE_PARENT], row->blobs[BLOB_NAME])
                  ?: take_parts(load, row);
    if (!error && node_has_value(node))
        error = finish_value(load, row);
    if (error)
        return error;

    restore_node(store, node, row);
    store->ledger->is_muted = false;
    if (store->reranks)
        configure_adopt(store, node);
    store_unhold(store, node);
    return trim(load, node->id);
}

static int take_mount(struct load *load, const struct row *row)
{
    load->expected_nodes = (uint64_t)row->numbers[MOUNT_NODES];
    load->old_mount = *row;
    restore_mount(load->store, row);
    return 0;
}

static int load_directories(struct load *load)
{
    struct store *store = load->store;

    store->ledger->is_muted = true;
    store_hold(store, ids_tenant(&store->ids, STORE_ROOT_ID));
    const int error = for_each_row(load, GET_DIRECTORIES, make_directory)
                          ?: for_each_row(load, GET_DIRECTORIES, place_directory);
    load->directory_bytes = store->counters.used_bytes;
    return error;
}

static int settle_in(struct load *load)
{
    struct store *store = load->store;
    int result;

    store->ledger->is_muted = store->reranks = false;
    if (load->expected_nodes > 0)
        restore_root_options(store, &load->old_mount, &load->persist->mount);
    for (uint32_t slot = 1; slot <= store->ids.count; slot++) {
        struct node *node = ids_tenant(&store->ids, slot);
        if (node && node->holds)
            store_unhold(store, node);
    }
    while (store_expire_next(store))
        continue;
    while ((result = store_shrink(store, load->size_bytes)) > 0)
        continue;
    ids_chain_vacancies(&store->ids);
    return result == 0 ? 0 : TOO_LARGE;
}

static int load_rows(struct load *load)
{
    int error = for_each_row(load, GET_MOUNT, take_mount);

    if (!error)
        error = load_directories(load);
    if (!error)
        error = for_each_row(load, GET_NODES, take_key);
    if (error)
        return error;
    return load->store->ledger->rows == load->expected_nodes ? settle_in(load) : DAMAGED;
}

int persist_load(struct persist *persist, struct store *store, const struct watcher *watcher)
{
    struct load load = {
        .persist = persist,
        .store = store,
        .size_bytes = store->settings.size_bytes,
        .watcher = watcher,
    };

    store->settings.size_bytes = INT64_MAX; /* Only trim() is to make room. */
    store->ledger->epoch_ns = store->now.wall_ns - store->now.boot_ns;
    describe_root_options(store, &persist->mount);

    int error = database_check(persist);
    if (!error)
        error = load_rows(&load);
    persist_forget(persist);
    return error;
}
