#include "store/value/blocks.h"

#include "common/allocator.h"
#include "common/util.h"

struct block_runs {
    size_t count;
    struct range items[];
};

static size_t runs_bytes(size_t count)
{
    return sizeof(struct block_runs) + count * sizeof(struct range);
}

size_t blocks_run_count(const struct blocks *blocks)
{
    return blocks->runs ? blocks->runs->count : blocks->bytes > 0;
}

struct range blocks_run(const struct blocks *blocks, size_t index)
{
    return blocks->runs ? blocks->runs->items[index] : (struct range){0, blocks->bytes};
}

/* The index of the first run that ends at `offset` or after it, or else the count. */
static size_t first_reaching(const struct blocks *blocks, uint64_t offset)
{
    size_t low = 0;

    for (size_t high = blocks_run_count(blocks); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (blocks_run(blocks, middle).end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The runs that overlap a range or touch it. */
struct neighbours {
    size_t first, count;
    struct range span;     /* of them and the range together */
    uint64_t shared_bytes; /* that they have inside the range */
};

static struct neighbours neighbours_of(const struct blocks *blocks, struct range range)
{
    struct neighbours found = {.first = first_reaching(blocks, range.start), .span = range};

    for (; found.first + found.count < blocks_run_count(blocks); found.count++) {
        const struct range run = blocks_run(blocks, found.first + found.count);
        if (run.start > range.end)
            break;
        found.span = (struct range){MIN(found.span.start, run.start), MAX(found.span.end, run.end)};
        found.shared_bytes += MIN(run.end, range.end) - MAX(run.start, range.start);
    }
    return found;
}

/* Makes the record an array with room for `count` runs. Returns false if memory ran out. */
static bool make_room(struct blocks *blocks, size_t count)
{
    const size_t old_count = blocks_run_count(blocks);
    const size_t bytes = runs_bytes(MAX(MAX(count, old_count), 1));
    struct block_runs *runs = realloc(blocks->runs, bytes);

    if (!runs)
        return false;
    if (!blocks->runs)
        runs->items[0] = blocks_run(blocks, 0);
    runs->count = old_count;
    blocks->runs = runs;
    return true;
}

/* Puts `count` runs in place of the neighbours. The caller then corrects `bytes`. */
static bool replace(struct blocks *blocks, const struct neighbours *old, const struct range *runs,
                    size_t count)
{
    const size_t after = blocks_run_count(blocks) - old->first - old->count;
    const size_t total = old->first + count + after;

    if (total == 0 || (total == 1 && count == 1 && runs[0].start == 0)) {
        free(blocks->runs);
        blocks->runs = NULL;
        return true;
    }
    if (!make_room(blocks, total))
        return false;

    struct range *first = blocks->runs->items + old->first;
    memmove(first + count, first + old->count, after * sizeof *first);
    memcpy(first, runs, count * sizeof *first);
    blocks->runs->count = total;
    return true;
}

static struct range touched_by(struct range range)
{
    return (struct range){block_start(range.start), block_end(range.end)};
}

uint64_t blocks_growth(const struct blocks *blocks, struct range range)
{
    const struct range added = touched_by(range);

    if (range.start == range.end)
        return 0;
    return added.end - added.start - neighbours_of(blocks, added).shared_bytes;
}

bool blocks_add(struct blocks *blocks, struct range range)
{
    const uint64_t growth = blocks_growth(blocks, range);
    if (growth == 0)
        return true;

    const struct neighbours old = neighbours_of(blocks, touched_by(range));
    if (!replace(blocks, &old, &old.span, 1))
        return false;
    blocks->bytes += growth;
    return true;
}

bool blocks_remove(struct blocks *blocks, struct range range)
{
    const struct range hole = {block_end(range.start), block_start(range.end)};
    if (hole.start >= hole.end)
        return true;

    const struct neighbours old = neighbours_of(blocks, hole);
    struct range left[2] = {0};
    size_t count = 0;

    if (old.span.start < hole.start)
        left[count++] = (struct range){old.span.start, hole.start};
    if (old.span.end > hole.end)
        left[count++] = (struct range){hole.end, old.span.end};
    if (old.shared_bytes > 0 && !replace(blocks, &old, left, count))
        return false;
    blocks->bytes -= old.shared_bytes;
    return true;
}

uint64_t blocks_seek(const struct blocks *blocks, uint64_t offset, bool hole)
{
    const size_t index = first_reaching(blocks, offset + 1);

    if (index == blocks_run_count(blocks))
        return hole ? offset : UINT64_MAX;
    const struct range run = blocks_run(blocks, index);
    if (hole)
        return run.start <= offset ? run.end : offset;
    return MAX(run.start, offset);
}

uint64_t blocks_memory(const struct blocks *blocks)
{
    return blocks->runs ? malloc_usable_size(blocks->runs) : 0;
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->runs);
    *blocks = (struct blocks){0};
}
