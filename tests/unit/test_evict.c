/* Each policy's victims. */
#include "tests/unit/unit.h"

/* Four of these fit in 64 KiB, and five do not. */
#define QUARTER (14 * KIB)

static void fill_with_a_history(const char *policy)
{
    world_begin(policy, 64 * KIB, 1);
    assert_ok(put("a", QUARTER));
    assert_ok(put("b", QUARTER));
    assert_ok(put("c", QUARTER));
    assert_ok(put("d", QUARTER));
    assert_ok(use("d"));
    assert_ok(use("d"));
    assert_ok(use("d"));
    assert_ok(use("b"));
    assert_ok(use("b"));
    assert_ok(use("c"));
    assert_ok(use("a"));
    assert_ok(set("d", "user.ttl", "1h"));
    assert_ok(set("c", "user.ttl", "1m"));
    assert_ok(set("b", "user.ttl", "1d"));
    world.events[0] = '\0';
}

static void each_policy_takes_its_own_victim(void **unused)
{
    static const char *const victims[][2] = {
        {"allkeys-lru", "d"},      {"allkeys-lfu", "c"},  {"allkeys-lrm", "a"},
        {"allkeys-adaptive", "a"}, {"volatile-lru", "d"}, {"volatile-lfu", "c"},
        {"volatile-lrm", "b"},     {"volatile-ttl", "c"},
    };
    char expected[32];

    (void)unused;
    for (size_t i = 0; i < COUNT_OF(victims); i++) {
        fill_with_a_history(victims[i][0]);
        assert_ok(put("e", QUARTER));
        snprintf(expected, sizeof expected, "evicted %s;set e;", victims[i][1]);
        assert_events(expected);
    }
}

static void dead_keys_go_before_live_ones(void **unused)
{
    (void)unused;
    fill_with_a_history("allkeys-lru");
    let_pass(MINUTE);
    assert_ok(put("e", QUARTER));
    assert_events("expired c;set e;");
}

static void a_request_that_cannot_fit_evicts_nothing(void **unused)
{
    (void)unused;
    fill_with_a_history("allkeys-lru");
    assert_ok(set("a", "user.pin", "1"));
    assert_ok(set("b", "user.pin", "1"));
    assert_ok(set("c", "user.pin", "1"));
    assert_int_equal(put("e", 2 * QUARTER), -ENOSPC);
    assert_int_equal(store_shrink(world.store, 2 * QUARTER), -ENOSPC);
    assert_non_null(at("d"));
    assert_null(at("e"));
}

static void switch_to(const char *policy)
{
    struct store_settings settings = *store_settings(world.store);

    settings.policy = policy_find(policy);
    for (store_configure(world.store, &settings); store_adopt_next(world.store);)
        continue;
}

static void a_new_policy_orders_the_keys_that_it_finds(void **unused)
{
    (void)unused;
    world_begin("noeviction", 64 * KIB, 1);
    for (const char *name = "abcdab"; *name; name++) {
        let_pass(SECOND);
        assert_ok(put((char[]){*name, '\0'}, QUARTER));
    }
    switch_to("lru");
    world.events[0] = '\0';
    assert_ok(put("e", QUARTER) ?: put("f", QUARTER));
    assert_events("evicted c;set e;evicted d;set f;");
}

static void whatever_the_last_policy_the_new_one_is_exact(void **unused)
{
    (void)unused;
    for (const struct policy *policy = policies; policy->name; policy++) {
        fill_with_a_history(policy->name);
        switch_to("volatile-ttl");
        assert_ok(put("e", QUARTER));
        assert_events("evicted c;set e;");
    }
}

static void a_whole_value_outlives_an_earlier_fill_that_was_cut_off(void **unused)
{
    static char data[128 * KIB];
    struct node *node;
    store_handle handle;

    (void)unused;
    world_begin("lru", 64 * KIB, 1);
    assert_ok(open_file("k", O_WRONLY | O_CREAT, &node, &handle));
    assert_int_equal(store_write(world.store, node, handle, data, sizeof data, 0), -ENOSPC);
    assert_ok(put("k", 1));
    store_close(world.store, node, handle);
    assert_non_null(at("k"));
}

static void a_value_that_memory_ran_out_for_is_removed_unless_its_writer_retries(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    for (int retries = 0; retries < 2; retries++) {
        world_begin("lru", MIB, 1);
        assert_ok(open_file("k", O_RDWR | O_CREAT | O_TRUNC, &node, &handle));
        assert_int_equal(store_write(world.store, node, handle, noise(), 10, 0), 10);
        fail_allocation_after(0);
        assert_int_equal(store_write(world.store, node, handle, noise(), 500, 10), -ENOMEM);
        if (retries)
            assert_int_equal(store_write(world.store, node, handle, noise(), 500, 10), 500);
        store_close(world.store, node, handle);
        assert_int_equal(at("k") != NULL, retries);
    }
}

/* Reads a key, or on a miss writes it. Returns whether it was a hit. */
static bool request(char group, size_t number)
{
    char path[32];

    snprintf(path, sizeof path, "%c%zu", group, number);
    if (use(path) == 0)
        return true;
    assert_ok(put(path, 100));
    return false;
}

static size_t hits_in(char group, size_t keys, size_t rounds)
{
    size_t hits = 0;

    for (size_t i = 0; i < keys * rounds; i++)
        hits += request(group, i % keys);
    return hits;
}

/* It holds about 700 of `request`'s keys. */
#define CACHE (256 * KIB)

static void a_hot_set_outlasts_a_scan_but_not_a_new_hot_set(void **unused)
{
    static const char *const names[] = {"allkeys-adaptive", "allkeys-lfu"};

    (void)unused;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        world_begin(names[i], CACHE, 1);
        hits_in('h', 400, 10);
        hits_in('s', 1500, 1);
        assert_int_equal(hits_in('h', 400, 1), 400);
        hits_in('n', 500, 30);
        assert_int_equal(hits_in('n', 500, 1), 500);
    }
}

static void adaptive_makes_room_for_keys_that_are_used_twice_and_never_again(void **unused)
{
    size_t hits = 0;

    (void)unused;
    world_begin("allkeys-adaptive", CACHE, 1);
    hits_in('h', 600, 5);
    for (size_t i = 400; i < 20400; i++) {
        request('r', i);
        hits += request('r', i - below(300));
    }
    assert_in_range(hits, 19000, 20000);
}

static void random_favours_neither_old_keys_nor_new(void **unused)
{
    size_t survivors = 0;
    char path[32];

    (void)unused;
    world_begin("allkeys-random", CACHE, 1);
    hits_in('k', 5000, 1);
    const size_t keys = store_report(world.store).keys;
    for (size_t i = 5000 - keys; i < 5000; i++) {
        snprintf(path, sizeof path, "k%zu", i);
        survivors += at(path) != NULL;
    }
    assert_in_range(100 * survivors / keys, 58, 68); /* 1 - 1/e */
}

static void ranks_start_afresh_before_they_overflow(void **unused)
{
    (void)unused;
    world_begin("allkeys-lfu", CACHE, 1);
    world.store->budget.policy_state.turnover = INT64_MAX / 2;
    hits_in('k', 2000, 1);
    assert_in_range(world.store->budget.policy_state.turnover, 1, INT64_MAX / 1000000);
    assert_true(request('k', 1999));
}

/* Opens a fill, and has it ask in vain for more room than the store has. */
static struct node *fail_to_reserve(const char *path, store_handle *handle)
{
    struct node *node;

    assert_ok(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, &node, handle));
    assert_int_equal(store_allocate(world.store, node, *handle, 0, 0, 8 * MIB, &(uint64_t){0}),
                     -ENOSPC);
    return node;
}

static void a_failed_reservation_is_made_good_by_another_or_by_setting_the_size(void **unused)
{
    store_handle handle;

    (void)unused;
    world_begin("lru", MIB, 1);
    struct node *node = fail_to_reserve("retried", &handle);
    assert_ok(store_allocate(world.store, node, handle, 0, 0, 4096, &(uint64_t){0}));
    store_close(world.store, node, handle);
    assert_non_null(at("retried"));

    node = fail_to_reserve("sparse", &handle);
    assert_ok(store_change(world.store, node, &(struct metadata_change){.size = &(off_t){MIB}}));
    store_close(world.store, node, handle);
    assert_non_null(at("sparse"));

    node = fail_to_reserve("given-up", &handle);
    assert_ok(store_change(world.store, node, &(struct metadata_change){.size = &(off_t){0}}));
    store_close(world.store, node, handle);
    assert_null(at("given-up"));
}

static void a_failed_write_is_not_made_good_by_setting_the_size(void **unused)
{
    store_handle handle;

    (void)unused;
    world_begin("lru", MIB, 1);
    struct node *node = fail_to_reserve("key", &handle);
    assert_int_equal(store_write(world.store, node, handle, noise(), MIB, 0), -ENOSPC);
    assert_ok(store_change(world.store, node, &(struct metadata_change){.size = &(off_t){MIB}}));
    store_close(world.store, node, handle);
    assert_null(at("key"));
}

static void no_turn_evicts_more_than_a_few_hundred_keys(void **unused)
{
    struct node *node;
    store_handle handle;
    uint64_t done = 0;
    int error;

    (void)unused;
    world_begin("lru", 4 * MIB, 1);
    hits_in('k', 12000, 1);
    assert_ok(open_file("large", O_RDWR | O_CREAT, &node, &handle));
    do {
        const uint64_t evicted = store_report(world.store).evicted;

        store_begin_turn(world.store, MILLISECOND);
        error = store_allocate(world.store, node, handle, 0, 0, 2 * MIB - 1, &done);
        assert_in_range(store_report(world.store).evicted - evicted, 0, 300);
    } while (error == -EAGAIN);
    assert_ok(error);
    assert_int_equal(value_size(&node->value), 2 * MIB - 1);
}

static void a_store_that_persists_shrinks_as_far_as_any_other(void **unused)
{
    (void)unused;
    world_begin("lru", 16 * MIB, 1);
    struct store *plain = world.store;
    world.store = another_store(*store_settings(plain), true, 1);
    store_free(plain);

    hits_in('k', 10000, 1);
    int result;
    while ((result = store_shrink(world.store, 64 * KIB)) > 0)
        continue;
    assert_ok(result);
}

int test_evict(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(each_policy_takes_its_own_victim),
        WORLD_TEST(dead_keys_go_before_live_ones),
        WORLD_TEST(a_request_that_cannot_fit_evicts_nothing),
        WORLD_TEST(a_new_policy_orders_the_keys_that_it_finds),
        WORLD_TEST(whatever_the_last_policy_the_new_one_is_exact),
        WORLD_TEST(a_whole_value_outlives_an_earlier_fill_that_was_cut_off),
        WORLD_TEST(a_value_that_memory_ran_out_for_is_removed_unless_its_writer_retries),
        WORLD_TEST(a_failed_reservation_is_made_good_by_another_or_by_setting_the_size),
        WORLD_TEST(a_failed_write_is_not_made_good_by_setting_the_size),
        WORLD_TEST(no_turn_evicts_more_than_a_few_hundred_keys),
        WORLD_TEST(a_store_that_persists_shrinks_as_far_as_any_other),
        WORLD_TEST(a_hot_set_outlasts_a_scan_but_not_a_new_hot_set),
        WORLD_TEST(adaptive_makes_room_for_keys_that_are_used_twice_and_never_again),
        WORLD_TEST(random_favours_neither_old_keys_nor_new),
        WORLD_TEST(ranks_start_afresh_before_they_overflow),
    };
    return cmocka_run_group_tests_name("evict", tests, NULL, NULL);
}
