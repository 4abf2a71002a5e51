/* Deadlines, to the nanosecond. */
#include "tests/unit/unit.h"

static int begin(void **unused)
{
    (void)unused;
    world_begin("lru", 64 * MIB, 1);
    return make("d", S_IFDIR) ?: set("d", "user.ttl", "10");
}

static void a_key_dies_exactly_at_its_deadline(void **unused)
{
    (void)unused;
    assert_ok(put("k", 1));
    assert_ok(set("k", "user.ttl", "1.5"));
    assert_string_equal(get("k", "user.ttl"), "2");
    assert_string_equal(get("k", "user.expires"), "2027-01-02T15:04:06.500Z");
    assert_dies_in("k", 1500 * MILLISECOND);
    assert_events("set k;expired k;");
}

static void a_ttl_ignores_a_step_of_the_wall_clock(void **unused)
{
    (void)unused;
    assert_ok(put("d/k", 1));
    world.now.wall_ns += DAY;
    let_pass(0);
    assert_string_equal(get("d/k", "user.expires"), "2027-01-03T15:04:15.000Z");
    assert_dies_in("d/k", 10 * SECOND);
}

static void a_ttl_starts_when_the_last_fill_ends(void **unused)
{
    struct node *node;
    store_handle handles[2];

    (void)unused;
    assert_ok(open_file("d/k", O_WRONLY | O_CREAT, &node, &handles[0]));
    assert_ok(open_file("d/k", O_WRONLY | O_TRUNC, &node, &handles[1]));
    assert_int_equal(store_write(world.store, node, handles[0], "v", 1, 0), 1);
    for (size_t i = 0; i < 2; i++) {
        let_pass(HOUR);
        assert_string_equal(get("d/k", "user.ttl"), "10");
        store_close(world.store, node, handles[i]);
    }
    assert_dies_in("d/k", 10 * SECOND);
}

static void a_fill_that_nobody_takes_over_lapses_after_a_second(void **unused)
{
    (void)unused;
    assert_ok(make("d/k", S_IFREG));
    assert_dies_in("d/k", 11 * SECOND);
}

static void a_date_that_passes_while_tar_unpacks_is_not_lost(void **unused)
{
    (void)unused;
    assert_ok(make("k", S_IFREG));
    assert_ok(set("k", "user.expires", "+1ms"));
    let_pass(2 * MILLISECOND);
    assert_ok(put("k", 1));
    assert_null(at("k"));
}

static void an_idle_time_runs_from_the_last_close(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    assert_ok(put("k", 1));
    assert_ok(set("k", "user.idle", "5"));
    let_pass(4 * SECOND);
    assert_ok(open_file("k", O_RDONLY, &node, &handle));
    let_pass(HOUR);
    store_close(world.store, node, handle);
    assert_dies_in("k", 5 * SECOND);
}

static void jitter_only_shortens_and_by_no_more_than_its_share(void **unused)
{
    struct store_settings settings = *store_settings(world.store);
    int64_t shortest_ns = NEVER;
    int64_t longest_ns = 0;

    (void)unused;
    settings.jitter = 0.2;
    store_configure(world.store, &settings);
    for (int i = 0; i < 1000; i++) {
        assert_ok(put("d/k", 1));
        const int64_t ttl_ns = store_deadline(world.store, at("d/k")) - world.now.boot_ns;
        shortest_ns = MIN(shortest_ns, ttl_ns);
        longest_ns = MAX(longest_ns, ttl_ns);
    }
    assert_in_range(shortest_ns, 8000 * MILLISECOND, 8100 * MILLISECOND);
    assert_in_range(longest_ns, 9900 * MILLISECOND, 10000 * MILLISECOND);
}

static void the_client_hears_when_a_deadline_comes_closer(void **unused)
{
    (void)unused;
    assert_ok(put("k", 1));
    store_reference(at("k"), true);
    assert_ok(move("k", "d/k", 0));
    assert_int_equal(world.advanced_to_ns, world.now.boot_ns + 10 * SECOND);
    assert_ok(set("d", "user.ttl", "3"));
    assert_ok(put("d/k", 1));
    assert_int_equal(world.advanced_to_ns, world.now.boot_ns + 3 * SECOND);
    assert_ok(set("d/k", "user.idle", "1"));
    assert_int_equal(world.advanced_to_ns, world.now.boot_ns + SECOND);
}

static struct node *hold_until_dead(const char *path)
{
    assert_ok(put(path, 1));
    assert_ok(set(path, "user.ttl", "1"));
    assert_ok(set(path, "user.colour", "red"));
    struct node *node = required(at(path));
    store_hold(world.store, node);
    assert_dies_in(path, SECOND);
    return node;
}

static void open_held(struct node *node, int flags)
{
    store_handle handle;

    assert_ok(store_open(world.store, node, flags, &handle));
    store_unhold(world.store, node);
    store_close(world.store, node, handle);
}

static void a_truncating_open_makes_a_held_dead_key_afresh(void **unused)
{
    (void)unused;
    open_held(hold_until_dead("d/k"), O_WRONLY | O_TRUNC);
    assert_string_equal(get("d/k", "user.colour"), "unset");
    assert_dies_in("d/k", 10 * SECOND);
}

static void nothing_else_brings_a_held_dead_key_back(void **unused)
{
    struct node *node = hold_until_dead("d/k");

    (void)unused;
    assert_int_equal(store_set_attribute(world.store, node, "user.ttl", "1h", 2, 0), -ENOENT);
    open_held(node, O_RDONLY);
    assert_null(at("d/k"));
}

static void opening_a_held_dead_lock_file_does_not_renew_it(void **unused)
{
    (void)unused;
    assert_ok(put("d/k", 0));
    struct node *node = required(at("d/k"));
    store_hold(world.store, node);
    assert_dies_in("d/k", 10 * SECOND);
    open_held(node, O_RDONLY);
    assert_null(at("d/k"));
}

static void a_link_inherits_nothing_from_a_directory_that_has_expired(void **unused)
{
    (void)unused;
    assert_ok(put("d/k", 1) ?: store_link(world.store, at("d/k"), at(""), "link"));
    assert_ok(make("d/fifo", S_IFIFO));
    const uint64_t fifo = at("d/fifo")->id;
    store_reference(at("d/fifo"), false);
    assert_ok(set("d", "user.expires", "+0") ?: put("link", 1));
    assert_string_equal(get("link", "user.ttl"), "unset");
    assert_int_equal(node_links(at("link")), 1);

    /* It may be open, for all that the store knows. */
    assert_false(store_is_dead(world.store, required(store_find(world.store, fifo))));
}

static void one_sample_finds_one_dead_key_among_many_live_ones(void **unused)
{
    char path[32];

    (void)unused;
    for (int i = 0; i < 50000; i++) {
        snprintf(path, sizeof path, "d/%d", i);
        assert_ok(put(path, 1));
    }
    assert_ok(set("d/31415", "user.ttl", "1"));
    assert_false(store_expire_sample(world.store));
    let_pass(SECOND);
    assert_true(store_expire_sample(world.store));
    assert_false(store_expire_sample(world.store));
    assert_int_equal(store_report(world.store).keys, 49999);
    assert_int_equal(store_report(world.store).expired_active, 1);
}

static void a_directory_goes_at_once_and_is_freed_in_steps(void **unused)
{
    const char *name;

    (void)unused;
    assert_ok(make("job", S_IFDIR));
    assert_ok(make("job/in", S_IFDIR));
    assert_ok(put("job/in/a", 1));
    assert_ok(put("job/in/b", 1));
    assert_ok(store_link(world.store, at("job/in/b"), parent_of("kept", &name), "kept"));
    assert_ok(set("job", "user.expires", "+5"));
    const uint64_t inner = at("job/in/a")->id;
    assert_dies_in("job", 5 * SECOND);
    assert_int_equal(store_report(world.store).keys, 2);
    assert_ok(make("job", S_IFDIR));

    world.events[0] = '\0';
    while (store_expire_next(world.store))
        store_check(world.store);
    assert_events("expired job/in;expired job/in/b;expired job/in/a;");
    assert_null(store_find(world.store, inner));
    assert_non_null(at("kept"));
}

static void a_reader_keeps_a_key_alive_whose_fill_nobody_claimed(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    world_begin("lru", MIB, 1);
    assert_ok(set("", "user.idle", "1") ?: make("key", S_IFREG));
    assert_ok(store_change(world.store, at("key"), &(struct metadata_change){.size = &(off_t){5}}));
    assert_ok(open_file("key", O_RDONLY, &node, &handle));
    let_pass(MINUTE);
    assert_false(store_expire_next(world.store));
    store_close(world.store, node, handle);
    assert_dies_in("key", SECOND);
}

int test_lifetime(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, world_end)
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_reader_keeps_a_key_alive_whose_fill_nobody_claimed),
        TEST(a_key_dies_exactly_at_its_deadline),
        TEST(a_ttl_ignores_a_step_of_the_wall_clock),
        TEST(a_ttl_starts_when_the_last_fill_ends),
        TEST(a_fill_that_nobody_takes_over_lapses_after_a_second),
        TEST(a_date_that_passes_while_tar_unpacks_is_not_lost),
        TEST(an_idle_time_runs_from_the_last_close),
        TEST(jitter_only_shortens_and_by_no_more_than_its_share),
        TEST(the_client_hears_when_a_deadline_comes_closer),
        TEST(a_truncating_open_makes_a_held_dead_key_afresh),
        TEST(nothing_else_brings_a_held_dead_key_back),
        TEST(opening_a_held_dead_lock_file_does_not_renew_it),
        TEST(a_link_inherits_nothing_from_a_directory_that_has_expired),
        TEST(one_sample_finds_one_dead_key_among_many_live_ones),
        TEST(a_directory_goes_at_once_and_is_freed_in_steps),
    };
    return cmocka_run_group_tests_name("lifetime", tests, NULL, NULL);
}
