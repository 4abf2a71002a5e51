#include "store/value/backing.h"

#include <assert.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/value/layout.h"

static_assert(sizeof(struct backing) <= 112, "the allocator's next size is 128 bytes");

/* Each read goes through its file's edits, so a small one counts as this, to bound their number. */
#define LEAST_EDIT_BYTES 512

static enum queue_kind queue_for(const struct backing *backing)
{
    if (backing->is_in_job)
        return QUEUE_NONE;
    if (backing->reads)
        return QUEUE_READS;
    if (backing->is_condemned)
        return backing->is_removed ? QUEUE_NONE : QUEUE_REMOVALS;
    if (backing->edits)
        return QUEUE_EDITS;
    if (backing->has_outlasted)
        return QUEUE_REFILLS;
    if (backing->is_discarded)
        return QUEUE_COMMIT;
    return backing->cut ? QUEUE_CUTS : QUEUE_NONE;
}

static void move_to_queue(struct backing *backing, enum queue_kind kind)
{
    struct backing_queue *queues = backing->all->queues;

    if (backing->queue == kind)
        return;
    if (backing->queue != QUEUE_NONE)
        DL_DELETE(queues[backing->queue].first, backing);
    backing->queue = (uint8_t)kind;
    if (kind == QUEUE_NONE)
        return;
    if (!queues[kind].first)
        queues[kind].since_ns = backing->all->now->boot_ns;
    DL_APPEND(queues[kind].first, backing);
}

void backing_requeue(struct backing *backing)
{
    move_to_queue(backing, queue_for(backing));
}

static size_t data_length(enum edit_kind kind, struct range range)
{
    return kind == EDIT_WRITE ? length_of(range) : 0;
}

static uint64_t edit_cost(const struct edit *edit)
{
    return MAX(data_length(edit->kind, edit->range), LEAST_EDIT_BYTES);
}

/* Returns null if memory ran out. */
static struct edit *edit_new(enum edit_kind kind, struct range range, const char *data)
{
    const size_t length = data_length(kind, range);
    struct edit *edit = malloc(sizeof *edit + length);

    if (!edit)
        return NULL;
    *edit = (struct edit){.range = range, .kind = kind};
    if (length > 0)
        memcpy(edit->data, data, length);
    return edit;
}

void edit_free(struct edit *edit)
{
    if (edit)
        explicit_bzero(edit->data, data_length(edit->kind, edit->range));
    free(edit);
}

static void append_edit(struct backing *backing, struct edit *edit)
{
    if (backing->is_lost) { /* Its file has gone, and must not be made again. */
        edit_free(edit);
        return;
    }
    DL_APPEND(backing->edits, edit);
    backing->all->edit_bytes += edit_cost(edit);
    backing->is_unsynced = true;
    backing_requeue(backing);
}

struct edit *backing_take_edit(struct backing *backing)
{
    struct edit *edit = backing->edits;

    DL_DELETE(backing->edits, edit);
    backing->all->edit_bytes -= edit_cost(edit);
    backing->all->awaited_edits -= edit->is_awaited;
    return edit;
}

static uint64_t memory_of(const struct backing *backing)
{
    return allocation_cost(sizeof *backing) + blocks_memory(&backing->blocks);
}

/* Adds blocks or removes them, and keeps the totals right. */
static bool change_blocks(struct backing *backing, bool (*change)(struct blocks *, struct range),
                          struct range range)
{
    struct backings *all = backing->all;
    const uint64_t old_bytes = backing->blocks.bytes;
    const uint64_t old_memory = blocks_memory(&backing->blocks);
    const bool is_done = change(&backing->blocks, range);

    all->block_bytes += backing->blocks.bytes - old_bytes;
    all->freed_bytes += old_bytes - MIN(old_bytes, backing->blocks.bytes);
    all->memory_bytes += blocks_memory(&backing->blocks) - old_memory;
    return is_done;
}

/* Returns an edit whose change to the blocks has been made, or null if memory ran out. */
static struct edit *prepare_edit(struct backing *backing, enum edit_kind kind, struct range range,
                                 const char *data)
{
    struct edit *edit = edit_new(kind, range, data);

    if (edit && change_blocks(backing, kind == EDIT_WRITE ? blocks_add : blocks_remove, range))
        return edit;
    edit_free(edit);
    return NULL;
}

bool backing_write(struct backing *backing, struct range range, const char *data)
{
    if (!data)
        return change_blocks(backing, blocks_add, range);

    struct edit *edit = prepare_edit(backing, EDIT_WRITE, range, data);
    if (!edit)
        return false;
    assert(!backing->cut || range.end <= backing->size);
    backing->size = MAX(backing->size, range.end);
    append_edit(backing, edit);
    return true;
}

bool backing_punch(struct backing *backing, struct range range)
{
    struct edit *edit = prepare_edit(backing, EDIT_PUNCH, range, NULL);

    if (edit)
        append_edit(backing, edit);
    return edit != NULL;
}

bool backing_resize(struct backing *backing, uint64_t size)
{
    /* Growing keeps what fallocate reserved past the end. */
    const struct range dropped = {size, size > backing->size ? size : UINT64_MAX};
    struct edit *edit = prepare_edit(backing, EDIT_RESIZE, dropped, NULL);

    if (!edit)
        return false;
    assert(!backing->cut || size <= backing->size);
    /* After a crash, a file that was cut before its commit could not be told from a damaged one. */
    if (backing->cut || (backing->is_named && size < backing->size)) {
        edit_free(backing->cut);
        backing->cut = edit;
        backing->waiting_since_ns = backing->all->now->boot_ns;
        backing_requeue(backing);
    } else {
        append_edit(backing, edit);
    }
    backing->size = size;
    return true;
}

void backing_apply_cut(struct backing *backing)
{
    struct edit *cut = backing->cut;

    backing->cut = NULL;
    append_edit(backing, cut);
    backing_requeue(backing);
}

void backing_overlay(const struct backing *backing, struct range range, char *buffer)
{
    for (const struct edit *edit = backing->edits; edit; edit = edit->next) {
        const struct range shared = {MAX(edit->range.start, range.start),
                                     MIN(edit->range.end, range.end)};
        if (shared.start >= shared.end)
            continue;

        char *target = buffer + (shared.start - range.start);
        if (edit->kind == EDIT_WRITE)
            memcpy(target, edit->data + (shared.start - edit->range.start), length_of(shared));
        else
            memset(target, 0, length_of(shared));
    }
}

static struct backing *backing_new(struct backings *all, uint64_t owner_id, uint64_t file_id)
{
    struct backing *backing = malloc(sizeof *backing);
    if (!backing)
        return NULL;
    *backing = (struct backing){.all = all, .file_id = file_id, .owner_id = owner_id};
    all->memory_bytes += memory_of(backing);
    return backing;
}

static void attach(struct value *value, struct backing *backing)
{
    *value = (struct value){.tagged_backing = (uintptr_t)backing + 1};
    set_size(value, backing->size);
}

bool value_needs_backing(const struct value *value, uint64_t offset, const char *data,
                         uint64_t length)
{
    return value_backing(value) || (length > 0 && (offset + length > LARGEST_UNBACKED ||
                                                   !stays_small(value, offset, data, length)));
}

uint64_t value_backed_growth(const struct value *value, uint64_t offset, uint64_t length)
{
    const struct backing *backing = value_backing(value);
    const struct blocks blocks =
        backing ? backing->blocks : (struct blocks){.bytes = block_end(value_size(value))};

    return blocks.bytes + blocks_growth(&blocks, (struct range){offset, offset + length}) -
           value_cost(value);
}

bool value_back(struct value *value, struct backings *all, uint64_t owner_id)
{
    if (value_backing(value))
        return true;
    assert(!value->has_table);

    /* Ids follow the clock, so none is used again even if the index is put back to an older one. */
    all->last_file_id = MAX(all->last_file_id + 1, (uint64_t)MAX(all->now->wall_ns, 0));
    struct backing *backing = backing_new(all, owner_id, all->last_file_id);
    if (!backing)
        return false;
    /* Even an empty value takes an edit, since it is the first edit that makes the file. */
    if (!backing_write(backing, (struct range){0, value->size}, value->data ? value->data : "")) {
        backing_discard(backing);
        return false;
    }
    free_wiped(value->data);
    attach(value, backing);
    return true;
}

struct backing *value_adopt_file(struct value *value, struct backings *all, uint64_t owner_id,
                                 uint64_t file_id, uint64_t size)
{
    struct backing *backing = backing_new(all, owner_id, file_id);
    if (!backing)
        return NULL;
    backing->size = backing->stored_size = size;
    backing->exists = backing->is_named = true;
    all->last_file_id = MAX(all->last_file_id, file_id);
    attach(value, backing);
    return backing;
}

bool backings_condemn_stray(struct backings *all, uint64_t file_id)
{
    struct backing *backing = backing_new(all, 0, file_id);
    if (!backing)
        return false;
    backing->exists = true;
    all->last_file_id = MAX(all->last_file_id, file_id);
    backing_discard(backing);
    return true;
}

void backing_condemn(struct backing *backing)
{
    backing->is_condemned = true;
    backing_requeue(backing);
}

void backing_discard(struct backing *backing)
{
    struct backings *all = backing->all;

    all->block_bytes -= backing->blocks.bytes;
    all->freed_bytes += backing->blocks.bytes;
    all->memory_bytes -= memory_of(backing);
    all->discarded_bytes += backing->blocks.bytes;
    backing->is_discarded = true;
    backing->waiting_since_ns = all->now->boot_ns;

    const bool has_no_file = backing->is_removed || (!backing->exists && !backing->is_named);
    if (has_no_file && !backing->reads && !backing->is_in_job)
        backing_free(backing);
    else if (backing->is_named)
        backing_requeue(backing);
    else
        backing_condemn(backing);
}

void backing_free(struct backing *backing)
{
    move_to_queue(backing, QUEUE_NONE);
    while (backing->edits)
        edit_free(backing_take_edit(backing));
    backing->all->discarded_bytes -= backing->blocks.bytes;
    blocks_free(&backing->blocks);
    edit_free(backing->cut);
    free(backing);
}

void backing_relocate(struct value *value)
{
    struct backing *backing = value_backing(value);

    if (backing->queue == QUEUE_NONE && !backing->is_in_job && !backing->descriptor_slot)
        attach(value, relocated(backing, sizeof *backing));
}

static bool add_unsynced(struct backings *all, struct unsynced_file file)
{
    if (all->unsynced_count == all->unsynced_capacity) {
        const size_t capacity = 2 * all->unsynced_capacity + 16;
        struct unsynced_file *files = realloc(all->unsynced, capacity * sizeof *files);
        if (!files)
            return false;
        all->unsynced = files;
        all->unsynced_capacity = capacity;
    }
    all->unsynced[all->unsynced_count++] = file;
    return true;
}

bool backing_note_saved(struct backing *backing)
{
    const struct unsynced_file file = {backing->file_id, backing->owner_id, !backing->is_named,
                                       false};

    if (!backing->is_unsynced)
        return true;
    if (!add_unsynced(backing->all, file))
        return false;
    backing->is_unsynced = false;
    backing->is_named = true;
    if (backing->edits && !backing->edits->prev->is_awaited) {
        backing->edits->prev->is_awaited = true;
        backing->all->awaited_edits++;
    }
    return true;
}
