/* Values in files, with the jobs run one step at a time, between the store's other calls. */
#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#include "store/disk/disk.h"
#include "tests/unit/unit.h"

#define BLOCKS 40
#define SPAN   (BLOCKS * BLOCK_BYTES_ON_DISK)

static char directory[64];
static uint64_t memory_bytes;
static struct persist *persist;
static struct disk_job job;
static enum {
    NO_JOB,
    JOB_TAKEN,
    JOB_RUN
} job_stage;

/* The model of the one file: its bytes, which are zeros past the size, and which blocks it has. */
static char model[SPAN];
static bool model_blocks[BLOCKS];
static uint64_t model_size;

static bool go_on(void *context, const char *what, uint64_t done, uint64_t total)
{
    (void)context, (void)what, (void)done, (void)total;
    return true;
}

static void mount(void)
{
    const struct store_settings settings = world.store->settings;
    const struct watcher watcher = {go_on, NULL};
    char index[sizeof directory + sizeof DISK_INDEX_NAME];

    store_free(world.store);
    world.store = another_store(settings, true, 7);
    snprintf(index, sizeof index, "%s/" DISK_INDEX_NAME, directory);
    assert_ok(disk_open(world.store, directory, memory_bytes));
    assert_ok(persist_open(index, &watcher, &persist));
    assert_ok(disk_list(disk_of(world.store)));
    assert_ok(persist_load(persist, world.store, &watcher));
    assert_ok(disk_accept(world.store));
    assert_ok(persist_accept(persist));
}

static void begin_with(uint64_t size_bytes, uint64_t most_memory_bytes, uint64_t seed)
{
    strcpy(directory, "/dev/shm/ttlfs-unit.XXXXXX");
    assert_non_null(mkdtemp(directory));
    memory_bytes = most_memory_bytes;
    world_begin("lru", size_bytes, seed);
    mount();
}

static int begin(void **unused)
{
    (void)unused;
    begin_with(16 * MIB, MIB, 1);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

static int end(void **unused)
{
    assert_ok(persist_close(persist, true));
    assert_ok(nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS));
    return world_end(unused);
}

static size_t count_files(void)
{
    char pattern[sizeof directory + 16];
    glob_t found = {0};

    snprintf(pattern, sizeof pattern, "%s/values-*/*", directory);
    const size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

struct answer {
    char bytes[SPAN];
    ssize_t length;
    bool has_come;
};

static void take_answer(void *asker, const char *data, ssize_t length)
{
    struct answer *answer = asker;

    assert_in_range(length, 0, SPAN);
    memcpy(answer->bytes, data, (size_t)length);
    answer->length = length;
    answer->has_come = true;
}

static void take_parts(void *asker, const struct iovec *parts, int count)
{
    take_answer(asker, count ? parts->iov_base : "", count ? (ssize_t)parts->iov_len : 0);
}

/* Takes a job that is due, runs it, or finishes it. Returns false if there was nothing to do. */
static bool step_job(void)
{
    if (job_stage == JOB_TAKEN) {
        disk_run_job(&job);
        job_stage = JOB_RUN;
        return true;
    }
    if (job_stage == JOB_RUN) {
        disk_finish_job(world.store, &job);
        disk_end_job(&job, take_answer);
        job_stage = NO_JOB;
        return true;
    }
    for (enum disk_work work = 0; work < DISK_WORKS; work++) {
        if (disk_job_due(world.store, work) <= world.now.boot_ns) {
            job_stage = disk_take_job(world.store, work, &job) ? JOB_TAKEN : NO_JOB;
            return true;
        }
    }
    return false;
}

/* Jobs are put off for a moment, so this lets two such moments pass. */
static void finish_jobs(void)
{
    for (int i = 0; i < 2; i++) {
        let_pass(100 * MILLISECOND);
        while (step_job())
            continue;
    }
}

static void commit(void)
{
    int error;

    let_pass(1);
    while (persist_gather(persist, world.store, MIB) > 0)
        assert_ok(persist_write(persist, false));
    disk_begin_sync(world.store);
    while ((error = disk_check_sync(world.store)) == -EAGAIN)
        assert_true(step_job());
    assert_ok(error);
    assert_ok(disk_sync_files(disk_of(world.store)));
    disk_end_sync(world.store, 0);
    assert_ok(persist_write(persist, true));
    persist_settle(persist, world.store, 0);
    disk_settle(world.store, 0);
}

static void crash(void)
{
    while (job_stage != NO_JOB)
        step_job();
    assert_ok(persist_close(persist, true));
    mount();
}

static void assert_holds(const struct node *node, const char *expected, uint64_t size)
{
    static struct answer answer;

    answer.has_come = false;
    if (store_read(node, 0, SPAN, take_parts, &answer) == -EAGAIN)
        assert_ok(disk_read_later(node, 0, SPAN, &answer));
    while (!answer.has_come)
        assert_true(step_job());
    assert_int_equal(answer.length, size);
    assert_ok(memcmp(answer.bytes, expected, size));
}

static void assert_same_blocks(const struct node *node)
{
    uint64_t bytes = 0;

    if (!value_backing(&node->value))
        return;
    for (uint64_t offset = 0; offset < SPAN; offset += BLOCK_BYTES_ON_DISK) {
        const bool has_block = model_blocks[offset / BLOCK_BYTES_ON_DISK];

        bytes += has_block ? BLOCK_BYTES_ON_DISK : 0;
        if (offset < model_size) {
            assert_int_equal(store_seek(node, offset, !has_block), offset);
            assert_true(store_seek(node, offset, has_block) > offset);
        }
    }
    assert_int_equal(value_cost(&node->value), bytes);
    assert_int_equal(disk_backings(world.store)->block_bytes, bytes);
}

static void set_blocks(uint64_t start, uint64_t end, bool has_them)
{
    for (; start < end; start += BLOCK_BYTES_ON_DISK)
        model_blocks[start / BLOCK_BYTES_ON_DISK] = has_them;
}

static void punch_model(uint64_t start, uint64_t end)
{
    memset(model + start, 0, end - start);
    set_blocks(block_end(start), block_start(end), false);
}

/* Mostly near the start, the end or a block's edge, where the cases are. */
static uint64_t some_offset(void)
{
    const uint64_t anchors[] = {0, model_size, below(BLOCKS) * BLOCK_BYTES_ON_DISK, below(SPAN)};
    const uint64_t offset = anchors[below(COUNT_OF(anchors))] + below(3);
    return MIN(offset - MIN(offset, 1), SPAN - 1);
}

/* Makes one random change, and the same to the model unless it fails. */
static int change(struct node *node, store_handle handle)
{
    const uint64_t start = some_offset();
    const uint64_t longest = below(2) ? 300 : SPAN / 4;
    const uint64_t length = 1 + below(MIN(SPAN - start, longest));
    const size_t operation = below(9);
    int error;

    if (operation < 4) {
        const char *data = noise() + below(KIB);
        error = (int)store_write(world.store, node, handle, data, length, (off_t)start);
        if (error < 0)
            return error;
        memcpy(model + start, data, length);
        set_blocks(block_start(start), start + length, true);
        model_size = MAX(model_size, start + length);
    } else if (operation < 7) {
        const off_t size = below(4) ? (off_t)start : 0;
        if ((error = store_change(world.store, node, &(struct metadata_change){.size = &size})) !=
            0)
            return error;
        if ((uint64_t)size <= model_size)
            punch_model((uint64_t)size, SPAN);
        model_size = (uint64_t)size;
    } else {
        const int mode = FALLOC_FL_KEEP_SIZE | (operation == 7 ? FALLOC_FL_PUNCH_HOLE : 0);
        const bool was_backed = value_backing(&node->value);
        if ((error = store_allocate(world.store, node, handle, mode, (off_t)start, (off_t)length,
                                    &(uint64_t){0})) != 0)
            return error;
        if (operation == 8)
            set_blocks(block_start(start), start + length, true);
        else if (was_backed)
            punch_model(start, start + length);
        else
            memset(model + start, 0, length);
    }
    return 0;
}

static void a_value_in_a_file_is_an_array_of_bytes_whatever_the_jobs_have_done(void **unused)
{
    struct node *node;
    store_handle handle;
    int waits = 0;

    (void)unused;
    assert_ok(put("key", 0));
    assert_ok(open_file("key", O_RDWR, &node, &handle));
    for (int step = 1; step <= 6000; step++) {
        store_begin_turn(world.store, NEVER);
        fail_allocation_after(below(8) ? -1 : (long)below(3));
        const int error = change(node, handle);
        fail_allocation_after(-1);

        assert_true(error == 0 || error == -ENOMEM || disk_awaits_commit(world.store));
        waits += error == -EAGAIN;
        if (error == -EAGAIN || below(30) == 0)
            commit();
        let_pass((int64_t)below(10) * MILLISECOND);
        for (size_t steps = below(3); steps > 0; steps--)
            step_job();
        if (step % 200 == 0) {
            store_close(world.store, node, handle);
            commit();
            crash();
            assert_ok(open_file("key", O_RDWR, &node, &handle));
        }
        if (below(2))
            assert_holds(node, model, model_size);
        assert_same_blocks(node);
        store_check(world.store);
    }
    assert_true(waits > 0);
    store_close(world.store, node, handle);
    assert_ok(remove_file("key"));
    commit();
    finish_jobs();

    const struct backings *all = disk_backings(world.store);
    assert_int_equal(count_files(), 0);
    assert_int_equal(all->block_bytes | all->memory_bytes | all->discarded_bytes | all->edit_bytes,
                     0);
}

static void a_removed_file_waits_for_its_commit_but_not_for_long(void **unused)
{
    (void)unused;
    assert_ok(put("committed", 10 * KIB) || put("uncommitted", 10 * KIB));
    commit();
    assert_ok(remove_file("committed"));
    finish_jobs();
    assert_int_equal(count_files(), 2);
    commit();
    finish_jobs();
    assert_int_equal(count_files(), 1);

    assert_ok(remove_file("uncommitted"));
    let_pass(5 * SECOND);
    finish_jobs();
    assert_int_equal(count_files(), 0);
    crash();
    assert_null(at("uncommitted"));
}

static void a_value_that_is_replaced_before_any_job_never_reaches_the_disk(void **unused)
{
    (void)unused;
    for (int i = 0; i < 1000; i++)
        assert_ok(put("key", 100 * KIB));
    assert_int_equal(disk_counters(world.store).disk_unwritten_bytes / KIB, 100);
    finish_jobs();
    assert_int_equal(count_files(), 1);
}

static void a_read_that_waits_outlasts_the_value_that_it_reads(void **unused)
{
    static struct answer answer;

    (void)unused;
    assert_ok(put("key", 10 * KIB));
    finish_jobs();
    assert_ok(disk_read_later(at("key"), 0, SPAN, &answer));
    assert_ok(put("key", 1));
    finish_jobs();
    assert_int_equal(answer.length, 10 * KIB);
    assert_int_equal(count_files(), 0);
}

/* Recounts what the backings take. Returns how many values have one. */
static size_t check_backings(void)
{
    uint64_t block_bytes = 0;
    size_t count = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&world.store->ids); slot++) {
        const struct node *node = ids_tenant(&world.store->ids, slot);
        const struct backing *backing =
            node && node_has_value(node) ? value_backing(&node->value) : NULL;

        if (!backing)
            continue;
        assert_int_equal(backing->owner_id, node->id);
        assert_int_equal(backing->size, value_size(&node->value));
        assert_false(backing->is_condemned || backing->is_discarded);
        block_bytes += backing->blocks.bytes;
        count++;
    }
    assert_int_equal(disk_backings(world.store)->block_bytes, block_bytes);
    return count;
}

static void random_calls_at_both_limits_lose_no_file_and_leave_none_over(void **unused)
{
    for (uint64_t seed = 1; seed <= 16; seed++) {
        const bool makes_groups = seed % 2;

        end(unused);
        begin_with((makes_groups ? 192 : 64) * KIB, (seed % 4 < 2 ? 6 : 60) * KIB, seed);
        chaos_begin(makes_groups);
        for (int step = 0; step < 3000; step++) {
            chaos_step();
            (void)check_backings();
            for (size_t steps = below(4); steps > 0; steps--)
                step_job();
            if (below(40) == 0)
                commit();
        }
        assert_int_equal(disk_counters(world.store).disk_lost, 0);

        memory_bytes = MIB;
        commit();
        crash();
        for (uint32_t slot = 1; slot <= ids_last_slot(&world.store->ids); slot++) {
            struct node *node = ids_tenant(&world.store->ids, slot);
            if (node)
                assert_ok(disk_check_or_free(world.store, node));
        }
        commit();
        finish_jobs();
        assert_int_equal(count_files(), check_backings());
    }
}

#define DISK_TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int test_disk(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(a_value_in_a_file_is_an_array_of_bytes_whatever_the_jobs_have_done),
        DISK_TEST(random_calls_at_both_limits_lose_no_file_and_leave_none_over),
        DISK_TEST(a_removed_file_waits_for_its_commit_but_not_for_long),
        DISK_TEST(a_value_that_is_replaced_before_any_job_never_reaches_the_disk),
        DISK_TEST(a_read_that_waits_outlasts_the_value_that_it_reads),
    };
    return cmocka_run_group_tests_name("disk", tests, NULL, NULL);
}
