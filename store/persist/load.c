/*
 * Filling a store from its database: reading and checking the rows, in the order that an import
 * needs. The ledger is muted while a node is built, but hears of what is then evicted or reranked.
 */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "store/persist/encode.h"
#include "store/persist/group.h"
#include "store/persist/internal.h"
#include "store/persist/ledger.h"
#include "store/persist/persist.h"
#include "store/transfer.h"

#define ROWS_BETWEEN_REPORTS 256

struct load {
    struct persist *persist;
    struct ledger *ledger;
    struct import import;
    const struct watcher *watcher;
    uint64_t rows, expected_nodes;
    bool has_groups;
    struct row old_mount; /* only its numbers */

    struct node *node;   /* whose parts are being read */
    uint64_t file_bytes; /* its size */
    int64_t parts;       /* how many of them are still to come */
};

typedef int row_taker(struct load *load, const struct row *row);

static int for_each_row(struct load *load, enum statement statement, row_taker *take)
{
    struct row row = {0};
    int result;

    while ((result = database_next(load->persist, statement, &row)) > 0) {
        if (++load->rows % ROWS_BETWEEN_REPORTS == 0 &&
            !load->watcher->watch(load->watcher->context, "loading", load->ledger->rows,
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

static int add_name(struct load *load, int64_t parent_slot, struct blob blob)
{
    char name[NAME_MAX + 1];

    if (!copy_name(blob, name))
        return DAMAGED;
    return import_name(&load->import, load->node, (uint32_t)parent_slot, name);
}

static int take_link(struct load *load, const struct row *row)
{
    load->parts--;
    if (S_ISDIR(node_mode(load->node)))
        return DAMAGED;
    return add_name(load, row->numbers[LINK_PARENT], row->blobs[BLOB_NAME]);
}

static int take_attribute(struct load *load, const struct row *row)
{
    const struct blob *value = &row->blobs[BLOB_DATA];
    char name[NAME_MAX + 1];

    load->parts--;
    if (!copy_name(row->blobs[BLOB_NAME], name))
        return DAMAGED;
    return import_attribute(&load->import, load->node, name, value->data, value->length);
}

static int take_chunk(struct load *load, const struct row *row)
{
    const struct chunk chunk = {
        .offset = (uint64_t)row->numbers[PART_POSITION],
        .length = row->blobs[BLOB_NAME].length,
        .data = row->blobs[BLOB_NAME].data,
    };

    load->parts--;
    return import_chunk(&load->import, load->node, load->file_bytes, &chunk);
}

/* Takes the node's rows from one table. Most nodes have no parts, and are spared the query. */
static int take_table(struct load *load, enum statement statement, row_taker *take)
{
    if (load->parts <= 0)
        return 0;
    const int error = database_query(load->persist, statement, export_slot(load->node));
    if (error)
        return error;
    return for_each_row(load, statement, take);
}

/*
 * Takes the chunks, attributes and links that the node's row counts, and tells the ledger of them.
 */
static int take_parts(struct load *load, const struct row *row)
{
    load->parts = row->numbers[NODE_PARTS];
    load->file_bytes = (uint64_t)row->numbers[NODE_SIZE];

    int error = take_table(load, GET_CHUNKS, take_chunk);
    const bool has_chunks = load->parts < row->numbers[NODE_PARTS];
    if (!error)
        error = take_table(load, GET_ATTRIBUTES, take_attribute);
    if (!error)
        error = take_table(load, GET_LINKS, take_link);
    if (error)
        return error;

    ledger_set_stored(load->ledger, export_slot(load->node),
                      ROWS_NODE | (has_chunks ? ROWS_CHUNKS : 0U) |
                          (export_has_lists(load->node) ? ROWS_LISTS : 0U));
    return load->parts == 0 ? 0 : DAMAGED;
}

/* Makes `load->node`, which is held. */
static int make_node(struct load *load, const struct row *row, const struct node_image *image)
{
    if (row->numbers[NODE_ID] != (uint32_t)row->numbers[NODE_ID])
        return DAMAGED;
    return import_node(&load->import, image, &load->node);
}

static int make_directory(struct load *load, const struct row *row)
{
    const struct node_image image = decode_node(load->ledger, row);

    if (!S_ISDIR(image.mode))
        return DAMAGED;
    return row->numbers[NODE_ID] == STORE_ROOT_ID ? 0 : make_node(load, row, &image);
}

/* The root has no parent, and nor has a directory that had expired but was not empty yet. */
static int finish_directory(struct load *load, const struct row *row)
{
    const struct node_image image = decode_node(load->ledger, row);
    const int64_t parent_slot = row->numbers[NODE_PARENT];

    load->node = export_node_in(load->ledger->store, (uint32_t)row->numbers[NODE_ID]);
    if (!load->node)
        return DAMAGED;
    int error = parent_slot ? add_name(load, parent_slot, row->blobs[BLOB_NAME]) : 0;
    if (!error)
        error = take_parts(load, row);
    if (error)
        return error;
    import_image(load->node, &image);
    import_finish_directory(&load->import, load->node);
    load->has_groups |= row->blobs[BLOB_DATA].length > 0;
    return 0;
}

/* Sets `load->node` to the row's directory. Returns 1 with its group's image, or 0 if it has none.
 */
static int read_group(struct load *load, const struct row *row, struct group_image *image)
{
    if (row->blobs[BLOB_DATA].length == 0)
        return 0;
    load->node = export_node_in(load->ledger->store, (uint32_t)row->numbers[NODE_ID]);
    return load->node && decode_group(load->ledger, row->blobs[BLOB_DATA], image) ? 1 : DAMAGED;
}

static int take_group(struct load *load, const struct row *row)
{
    struct group_image image;
    const int result = read_group(load, row, &image);

    return result > 0 ? import_group(&load->import, load->node, &image) : result;
}

static int take_unit(struct load *load, const struct row *row)
{
    struct group_image image;
    const int result = read_group(load, row, &image);

    if (result > 0)
        import_unit(&load->import, load->node, &image);
    return result > 0 ? 0 : result;
}

static int take_value(struct load *load, const struct row *row, uint64_t size)
{
    const struct blob *data = &row->blobs[BLOB_DATA];
    const uint64_t file_id = (uint64_t)row->numbers[NODE_FILE];
    struct range run;

    if (!file_id)
        return import_value(&load->import, load->node, size, data->data, data->length);
    int error = import_file(&load->import, load->node, size, file_id);
    for (size_t i = 0; !error && decode_run(row, i, &run); i++)
        error = import_blocks(&load->import, load->node, run);
    return error;
}

static int take_key(struct load *load, const struct row *row)
{
    const struct node_image image = decode_node(load->ledger, row);

    if (S_ISDIR(image.mode))
        return 0;
    load->ledger->is_muted = true;
    int error = make_node(load, row, &image);
    if (!error)
        error = add_name(load, row->numbers[NODE_PARENT], row->blobs[BLOB_NAME]);
    if (!error)
        error = take_parts(load, row);
    if (!error && export_value(load->node))
        error = take_value(load, row, image.size);
    if (error)
        return error;

    import_image(load->node, &image);
    load->ledger->is_muted = false;
    return import_finish_key_or_free(&load->import, load->node);
}

static int take_mount(struct load *load, const struct row *row)
{
    load->expected_nodes = (uint64_t)row->numbers[MOUNT_NODES];
    load->old_mount = *row;
    decode_mount(load->ledger, &load->import, row);
    return 0;
}

/* All are made before any is named, because a directory's row may come before its parent's. */
static int load_directories(struct load *load)
{
    load->ledger->is_muted = true;
    int error = for_each_row(load, GET_DIRECTORIES, make_directory);
    if (!error)
        error = for_each_row(load, GET_DIRECTORIES, finish_directory);
    if (!error && load->has_groups)
        error = for_each_row(load, GET_DIRECTORIES, take_group);
    if (!error)
        error = import_end_directories(&load->import);
    if (!error && load->has_groups)
        error = for_each_row(load, GET_DIRECTORIES, take_unit);
    return error;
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
    if (load->ledger->rows != load->expected_nodes)
        return DAMAGED;

    load->ledger->is_muted = false;
    if (load->expected_nodes > 0)
        decode_root_options(load->ledger->store, &load->old_mount, &load->persist->mount);
    return import_end(&load->import);
}

int persist_load(struct persist *persist, struct store *store, const struct watcher *watcher)
{
    struct load load = {.persist = persist, .ledger = ledger_attach(store), .watcher = watcher};

    int error = load.ledger ? database_check(persist) : -ENOMEM;
    if (!error) {
        encode_root_options(store, &persist->mount);
        load.import = import_begin(store);
        error = load_rows(&load);
    }
    persist_wipe_memory(persist);
    return error;
}
